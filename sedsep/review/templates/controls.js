// What the keys, the buttons and the mouse do.

const SPEEDS = [1, 0.5, 0.25];
const EDGE_STEP = 0.01; // of the excerpt

function play(from = current().start, to = Infinity) {
  state.stopAt = to;
  player.currentTime = (from - current().start) * current().slowdown;
  Object.assign(player, { preservesPitch: false, playbackRate: state.speed });
  // A browser refuses before the first key or click, and when the next excerpt interrupts.
  player.play().catch(() => {});
}

function goTo(place, isSilent = false) {
  state.place = Math.min(Math.max(place, 0), state.queue.length - 1);
  byId("relabelling").hidden = true;
  drawExcerpt();
  drawAnswer();
  drawQueue();
  drawPrecision();
  if (byId("autoplay").checked && !isSilent) play();
}

function openQueue() {
  const [order, label] = [byId("order").value, byId("class").value];
  remember("view", { order, label, autoplay: byId("autoplay").checked });
  state.queue = review.orders[order].map((index) => items[index]).filter(hasLabel(label));
  goTo(state.queue.findIndex((item) => !item.answer.verdict), true);
}

function keepForUndo() {
  state.undone.push([current(), current().answer]);
}

function decide(verdict, label = current().answer.label) {
  const item = current();
  keepForUndo();
  const event = verdict === "accepted" ? { ...item.answer, label } : item;
  setAnswer(item, { onset: event.onset, offset: event.offset, label: event.label, verdict });
  if (!state.classes.includes(label)) drawClasses();
  const next = state.queue.findIndex((each, place) => place > state.place && !each.answer.verdict);
  goTo(next < 0 ? state.place : next, next < 0);
}

function undo() {
  if (!state.undone.length) return;
  const [item, answer] = state.undone.pop();
  setAnswer(item, answer);
  if (!state.queue.includes(item)) {
    byId("class").value = "";
    openQueue();
  }
  goTo(state.queue.indexOf(item), true);
}

// An edge stays within what can be heard, and on its own side of the other edge.
function moveEdge(edge, seconds) {
  const { start, end, answer } = current();
  const gap = (EDGE_STEP * (end - start)) / 4;
  const [low, high] = edge === "onset" ? [start, answer.offset - gap] : [answer.onset + gap, end];
  const moved = Number(Math.min(Math.max(seconds, low), high).toFixed(6));
  if (low <= high) setAnswer(current(), { ...answer, [edge]: moved });
  drawAnswer();
}

function nudge(edge, direction) {
  const { start, end, answer } = current();
  keepForUndo();
  moveEdge(edge, answer[edge] + direction * EDGE_STEP * (end - start));
}

function askForLabel() {
  byId("relabelling").hidden = false;
  byId("new-label").value = "";
  byId("new-label").focus();
}

function changeSpeed() {
  state.speed = SPEEDS[(SPEEDS.indexOf(state.speed) + 1) % SPEEDS.length];
  player.playbackRate = state.speed;
  drawAnswer();
}

function save() {
  const href = URL.createObjectURL(new Blob([savedTable()], { type: "text/tab-separated-values" }));
  Object.assign(document.createElement("a"), { href, download: "reviewed.tsv" }).click();
}

// The id of each button, its key, and what both do.
const BUTTONS = [
  ["accept", "a", () => decide("accepted")],
  ["reject", "r", () => decide("rejected")],
  ["unsure", "u", () => decide("unsure")],
  ["relabel", "l", askForLabel],
  ["undo", "z", undo],
  ["play", " ", () => (player.paused ? play() : player.pause())],
  ["play-event", "e", () => play(current().answer.onset, current().answer.offset)],
  ["speed", "x", changeSpeed],
  ["previous", "arrowleft", () => goTo(state.place - 1)],
  ["next", "arrowright", () => goTo(state.place + 1)],
  ["save", "s", save],
];
const REPEATABLE_KEYS = new Map([
  ["d", () => nudge("onset", -1)],
  ["f", () => nudge("onset", 1)],
  ["j", () => nudge("offset", -1)],
  ["k", () => nudge("offset", 1)],
]);
const KEYS = new Map([...BUTTONS.map(([, key, action]) => [key, action]), ...REPEATABLE_KEYS]);
for (const [id, , action] of BUTTONS) byId(id).onclick = action;
for (let index = 0; index < 9; index++) {
  KEYS.set(`${index + 1}`, () => state.classes[index] && decide("accepted", state.classes[index]));
}

document.onkeydown = (event) => {
  const key = event.key?.toLowerCase();
  if (key === "escape") byId("relabelling").hidden = true;
  const isTyping = event.target === byId("new-label") && !byId("relabelling").hidden;
  const isChoosing = event.target.tagName === "SELECT" && key.startsWith("arrow");
  if (isTyping || isChoosing || event.ctrlKey || event.metaKey || event.altKey || !KEYS.has(key)) return;
  event.preventDefault();
  // A key that is held down must not pass verdicts on sounds that nobody has heard.
  if (!event.repeat || REPEATABLE_KEYS.has(key)) KEYS.get(key)();
};

byId("relabelling").onsubmit = (event) => {
  event.preventDefault();
  const typed = byId("new-label").value.replace(/\s+/g, " ").trim().normalize();
  const spelling = (name) => name.toLowerCase().replaceAll("_", " ");
  const known = state.classes.find((name) => spelling(name) === spelling(typed));
  if (typed) decide("accepted", known ?? typed);
};

byId("plot").onpointerdown = (pressed) => {
  if (pressed.button) return;
  const plot = byId("plot");
  const { start, end, answer } = current();
  const { left, width } = plot.getBoundingClientRect();
  const secondsAt = (event) => start + ((event.clientX - left) / width) * (end - start);
  const edge = secondsAt(pressed) < (answer.onset + answer.offset) / 2 ? "onset" : "offset";
  keepForUndo();
  plot.setPointerCapture(pressed.pointerId);
  plot.onpointermove = (moved) => moveEdge(edge, secondsAt(moved));
  plot.onlostpointercapture = () => (plot.onpointermove = null);
};

for (const id of ["class", "order", "autoplay"]) {
  byId(id).onchange = () => {
    byId(id).blur();
    openQueue();
  };
}
player.onplay = drawPlayhead;
// Another tab has changed a verdict.
window.onstorage = () => {
  recallAnswers();
  drawAnswer();
  drawQueue();
  drawPrecision();
};

const view = recall("view") ?? { order: review.order, label: "", autoplay: true };
const detectedClasses = [...new Set(items.map((item) => item.label))].sort();
byId("class").append(...detectedClasses.map((name) => new Option(name, name)));
byId("class").value = detectedClasses.includes(view.label) ? view.label : "";
byId("order").value = view.order;
byId("autoplay").checked = view.autoplay;
recallAnswers();
drawClasses();
openQueue();
