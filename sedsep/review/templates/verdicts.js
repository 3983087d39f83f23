// What the listener has decided: keeping it, saving it, and what it says about precision.

const review = JSON.parse(document.getElementById("review").textContent);
const items = review.items;
// Each detection has an entry of its own, so that two tabs never overwrite each other's work.
const storageKey = (name) => `sedsep-review:${review.id}:${name}`;
let isStorageWorking = true;

function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(storageKey(name)));
  } catch {
    isStorageWorking = false;
    return null;
  }
}

function remember(name, value) {
  try {
    localStorage.setItem(storageKey(name), JSON.stringify(value));
  } catch {
    isStorageWorking = false;
  }
}

const nameOf = (item) => JSON.stringify([item.name, item.onset, item.offset, item.label]);

function recallAnswers() {
  for (const item of items) {
    const { onset, offset, label } = item;
    item.answer = recall(nameOf(item)) ?? { onset, offset, label, verdict: "" };
  }
}

function setAnswer(item, answer) {
  item.answer = answer;
  remember(nameOf(item), answer);
}

// A rejection is about the detection as it was made, whatever was done to its edges.
const outcome = (item) => (item.answer.verdict === "accepted" ? item.answer : item);

function savedTable() {
  const quoted = (text) => (text.startsWith('"') ? `"${text.replaceAll('"', '""')}"` : text);
  // A spreadsheet would run a cell that starts like a formula.
  const labelCell = (text) => quoted(/^'*[-=+@]/.test(text) ? `'${text}` : text);
  const span = (event) => [event.onset, event.offset, labelCell(event.label)];
  const rows = items
    .filter((item) => item.answer.verdict)
    .map((item) => [
      quoted(item.nameCell),
      ...span(outcome(item)),
      item.answer.verdict,
      ...span(item),
      item.confidence ?? "",
    ]);
  return [review.columns, ...rows].map((row) => row.join("\t") + "\n").join("");
}

// Only the sample's unbroken start counts. Verdicts picked from further on would bias it.
function reviewedSample(label) {
  const sample = review.orders.sample.map((index) => items[index]).filter(hasLabel(label));
  const gap = sample.findIndex((item) => !item.answer.verdict);
  return gap < 0 ? sample : sample.slice(0, gap);
}

const hasLabel = (label) => (item) => !label || item.label === label;
const isRight = (item) => item.answer.verdict === "accepted" && item.answer.label === item.label;

function wilsonInterval(right, total) {
  const z = 1.959964;
  const centre = right + (z * z) / 2;
  const reach = z * Math.sqrt((right * (total - right)) / total + (z * z) / 4);
  return [centre - reach, centre + reach].map((end) => Math.max(end / (total + z * z), 0));
}
