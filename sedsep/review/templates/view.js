// Drawing the current detection and its neighbours. Users' text only ever becomes text nodes.

const byId = (id) => document.getElementById(id);
const player = byId("player");
const QUEUE_ROWS = 7;
const state = { queue: [], place: 0, speed: 1, stopAt: Infinity, classes: [], undone: [] };
const current = () => state.queue[state.place];
const percent = (share) => `${100 * share}%`;
const along = (item, seconds) => (seconds - item.start) / (item.end - item.start);

function element(tag, text, style = {}) {
  const made = document.createElement(tag);
  made.textContent = text;
  Object.assign(made.style, style);
  return made;
}

function tableRow(cells) {
  const row = document.createElement("tr");
  row.append(...cells.map((text) => element("td", text)));
  return row;
}

// Round numbers from `low` to `high`, about `count` of them.
function ticks(low, high, count) {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= count);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

function drawExcerpt() {
  const item = current();
  byId("spectrogram").src = `${item.stem}.jpg`;
  player.src = `${item.stem}.flac`;
  const times = ticks(item.start, item.end, 10).filter((time) => along(item, time) < 0.98);
  byId("times").replaceChildren(
    ...times.map((time) => element("span", `${time} s`, { left: percent(along(item, time)) })),
  );
  byId("frequencies").replaceChildren(
    ...ticks(0, item.top_hz, 6).map((hertz) =>
      element("span", `${hertz / 1000} kHz`, { bottom: percent(hertz / item.top_hz) }),
    ),
  );
  byId("band").hidden = !item.band;
  if (item.band) {
    const [low, high] = item.band.map((hertz) => Math.min(hertz / item.top_hz, 1));
    Object.assign(byId("band").style, { bottom: percent(low), top: percent(1 - high) });
  }
}

function drawAnswer() {
  const item = current();
  const { onset, offset, label, verdict } = item.answer;
  byId("label").textContent = label === item.label ? label : `${label} (detected as ${item.label})`;
  Object.assign(byId("verdict"), { textContent: verdict, className: verdict });
  const facts = [item.name, `${onset.toFixed(3)} to ${offset.toFixed(3)} s`];
  if (item.isShortened) facts.push("only the start of a longer detection");
  if (item.confidence !== null) facts.push(`confidence ${item.confidence.toFixed(2)}`);
  byId("facts").textContent = facts.join(" · ");
  const slowdown = item.slowdown / state.speed;
  byId("speed-text").textContent = slowdown === 1 ? "Real speed" : `${slowdown} times slower`;
  const edges = { left: percent(along(item, onset)), right: percent(1 - along(item, offset)) };
  Object.assign(byId("event").style, edges);
}

function drawQueue() {
  const first = Math.max(Math.min(state.place - 2, state.queue.length - QUEUE_ROWS), 0);
  const rows = state.queue.slice(first, first + QUEUE_ROWS).map((item, index) => {
    const { verdict, label } = item.answer;
    const row = tableRow([
      first + index + 1,
      item.name,
      item.onset.toFixed(2),
      item.label,
      item.confidence?.toFixed(2) ?? "",
      verdict === "accepted" && label !== item.label ? `→ ${label}` : verdict,
    ]);
    row.lastChild.className = verdict;
    row.className = item === current() ? "current" : "";
    row.onclick = () => goTo(first + index);
    return row;
  });
  byId("queue").tBodies[0].replaceChildren(...rows);
  const done = state.queue.filter((item) => item.answer.verdict).length;
  byId("progress").textContent = `${done} of ${state.queue.length} reviewed`;
  const notice = !isStorageWorking
    ? "This browser is not keeping your work. Save the table before you close or reload the page."
    : done === state.queue.length && "Every detection in this list has a verdict. Save the table.";
  Object.assign(byId("notice"), { textContent: notice || "", hidden: !notice });
}

function drawPrecision() {
  const label = byId("class").value;
  const sample = reviewedSample(label);
  const decided = sample.filter((item) => item.answer.verdict !== "unsure");
  const confidences = state.queue.map((item) => item.confidence).filter((value) => value !== null);
  confidences.sort((a, b) => a - b);
  const quartiles = [1, 2, 3].map((n) => confidences[Math.floor((n * confidences.length) / 4)]);
  const thresholds = new Set(quartiles.map((value) => Math.floor(100 * value) / 100));
  const rows = [null, ...[...thresholds].filter((value) => value > confidences[0])].map((least) => {
    const above = decided.filter((item) => least === null || item.confidence >= least);
    const right = above.filter(isRight).length;
    const interval = wilsonInterval(right, above.length).map((end) => end.toFixed(2));
    const estimate = above.length ? [(right / above.length).toFixed(2), interval.join(" to ")] : ["", ""];
    const title = least === null ? "Any" : `${least.toFixed(2)} or more`;
    return tableRow([title, `${right} of ${above.length}`, ...estimate]);
  });
  byId("precision").tBodies[0].replaceChildren(...rows);
  byId("precision-note").textContent =
    `The share of ${label ? `the detections of ${label}` : `all ${review.represented} detections`} ` +
    `that are right, estimated from the first ${sample.length} in the order “A sample of all ` +
    `confidences”. It stops at the first that has no verdict, and leaves out unsure ones.`;
}

// The number keys give the first nine classes. Classes that were typed in come after the others.
function drawClasses() {
  state.classes = [...new Set([...review.classes, ...state.classes, ...items.map((item) => item.answer.label)])];
  byId("classes").replaceChildren(...state.classes.map((name) => new Option(name, name)));
  const buttons = state.classes.slice(0, 9).map((name, index) => {
    const button = element("button", ` ${name}`);
    button.prepend(element("kbd", index + 1));
    button.onclick = () => decide("accepted", name);
    return button;
  });
  byId("shortcuts").replaceChildren(element("span", "Accept as"), ...buttons);
}

function drawPlayhead() {
  const item = current();
  const seconds = item.start + player.currentTime / item.slowdown;
  if (seconds >= state.stopAt) player.pause();
  byId("playhead").hidden = player.paused;
  byId("playhead").style.left = percent(along(item, seconds));
  if (!player.paused) requestAnimationFrame(drawPlayhead);
}
