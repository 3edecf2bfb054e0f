"use strict";

// A second press of a verdict key within this interval is a double press, because nobody reads a sample that fast.
const DOUBLE_PRESS_MS = 300;
// A key labels a sample only if this much of its text, or all of it, is in the viewport.
const MIN_VISIBLE_TEXT_PX = 100;
const SCROLL_MARGIN_PX = 12;

const { locale, planName } = document.body.dataset;
const header = document.querySelector("header");
const endSection = document.getElementById("end");
const cards = [...document.querySelectorAll("article")];
// The selected card, or null after the last one.
let currentCard = null;
let lastKeyVerdict = { verdict: "", time: 0 };

// Storage. A verdict is "true", "false", "machine" or "". All tabs share localStorage, so it is never cached.
// IndexedDB keeps each labelled sample's text, so that Save can include samples that this page no longer has.

// Verdicts that localStorage refused, by sample id.
const memoryVerdicts = new Map();
let hasUnsavedVerdicts = false;

function getVerdictKey(sampleId) {
  return `vernacorpus/${locale}/${sampleId}`;
}

function readVerdict(sampleId) {
  try {
    return memoryVerdicts.get(sampleId) ?? localStorage.getItem(getVerdictKey(sampleId)) ?? "";
  } catch {
    return "";
  }
}

function writeVerdict(sampleId, verdict) {
  try {
    localStorage.setItem(getVerdictKey(sampleId), verdict);
    memoryVerdicts.delete(sampleId);
  } catch {
    memoryVerdicts.set(sampleId, verdict);
    hasUnsavedVerdicts = true;
  }
}

function waitForRequest(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

async function openDatabase() {
  const request = indexedDB.open(`vernacorpus/${planName}/${locale}`);
  request.onupgradeneeded = () => request.result.createObjectStore("samples", { keyPath: "id" });
  return waitForRequest(request);
}

// It resolves to null if the browser has disabled storage.
const databasePromise = openDatabase().catch(() => null);

async function openSampleStore(mode) {
  return (await databasePromise)?.transaction("samples", mode).objectStore("samples");
}

function getSample(card) {
  return {
    text: card.querySelector(".text").textContent,
    id: card.dataset.id,
    reviewed_locale: locale,
    kinds: JSON.parse(`[${card.dataset.kinds}]`),
  };
}

async function storeSamples(labelledCards) {
  const store = await openSampleStore("readwrite");
  for (const card of labelledCards) store?.put(getSample(card));
}

async function readStoredSamples() {
  const store = await openSampleStore("readonly");
  return store ? waitForRequest(store.getAll()) : [];
}

async function saveLabels() {
  const pageIds = new Set(cards.map((card) => card.dataset.id));
  const storedSamples = await readStoredSamples().catch(() => []);
  const samples = [...cards.map(getSample), ...storedSamples.filter((sample) => !pageIds.has(sample.id))];
  const labels = samples
    .filter((sample) => readVerdict(sample.id))
    .map((sample) => ({
      good: readVerdict(sample.id) === "true",
      machine: readVerdict(sample.id) === "machine",
      ...sample,
    }));
  if (!labels.length) {
    showNotice("There is nothing to save yet. Label a sample first.");
    return;
  }
  const lines = labels.map((label) => `${JSON.stringify(label)}\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  link.download = `labels-${locale}.jsonl`;
  link.click();
  hasUnsavedVerdicts = false;
  const earlierCount = labels.filter((label) => !pageIds.has(label.id)).length;
  const earlierNote = earlierCount ? ` (${earlierCount} from an earlier version of this page)` : "";
  showNotice(`Labels saved in ${link.download}: ${labels.length}${earlierNote}.`);
}

// Display.

function listShownCards() {
  return cards.filter((card) => !card.hidden);
}

function findUnlabelledCard() {
  return listShownCards().find((card) => !readVerdict(card.dataset.id));
}

function showNotice(message) {
  const storageWarning = "This browser cannot remember your verdicts. Save the labels before you close the page.";
  document.getElementById("notice").textContent = message || (hasUnsavedVerdicts ? storageWarning : "");
}

function renderVerdicts() {
  const verdicts = cards.map((card) => readVerdict(card.dataset.id));
  cards.forEach((card, index) => {
    for (const button of card.querySelectorAll("[data-good]")) {
      button.setAttribute("aria-pressed", button.dataset.good === verdicts[index]);
    }
  });
  const labelledCount = verdicts.filter(Boolean).length;
  const goodCount = verdicts.filter((verdict) => verdict === "true").length;
  const remainingCount = cards.length - labelledCount;
  document.querySelector("progress").value = labelledCount;
  document.getElementById("count").textContent =
    `${labelledCount} of ${cards.length} labelled: ${goodCount} good, ${labelledCount - goodCount} bad`;
  document.getElementById("remaining").textContent = remainingCount
    ? `Samples without a verdict: ${remainingCount}. You can save the labels now and continue later.`
    : "You have labelled every sample. Save the labels and send the file back.";
  document.getElementById("resume").hidden = !remainingCount;
}

function updateScrollPadding() {
  document.documentElement.style.scrollPaddingTop = `${header.offsetHeight + SCROLL_MARGIN_PX}px`;
}

function selectCard(card) {
  currentCard?.classList.remove("current");
  currentCard = card;
  card?.classList.add("current");
}

// Page Down and the arrow keys scroll the focused element.
function focusCurrentCard() {
  (currentCard?.querySelector(".text") ?? endSection).focus({ preventScroll: true });
}

function goToCard(card) {
  selectCard(card);
  focusCurrentCard();
  // The observer reports a change of the header's height only in the next frame.
  updateScrollPadding();
  (card ?? endSection).scrollIntoView();
}

function isTextVisible(card) {
  const { top, bottom, height } = card.querySelector(".text").getBoundingClientRect();
  const visibleHeight = Math.min(bottom, innerHeight) - Math.max(top, header.getBoundingClientRect().bottom);
  return visibleHeight >= Math.min(height - 1, MIN_VISIBLE_TEXT_PX);
}

// Actions.

function moveSelection(step) {
  const targets = [...listShownCards(), null];
  const index = targets.indexOf(currentCard) + step;
  goToCard(targets[Math.max(0, Math.min(index, targets.length - 1))]);
}

function labelCard(card, verdict) {
  writeVerdict(card.dataset.id, verdict);
  if (verdict) storeSamples([card]);
  renderVerdicts();
  showNotice("");
}

function labelCurrentCard(verdict) {
  if (verdict && verdict === lastKeyVerdict.verdict && performance.now() - lastKeyVerdict.time < DOUBLE_PRESS_MS) {
    showNotice("The second press came too soon after the first, so it labelled nothing.");
  } else if (currentCard && isTextVisible(currentCard)) {
    lastKeyVerdict = { verdict, time: performance.now() };
    labelCard(currentCard, verdict);
    if (verdict) moveSelection(1);
  } else if (currentCard || endSection.getBoundingClientRect().top > innerHeight) {
    lastKeyVerdict = { verdict, time: performance.now() };
    goToCard(listShownCards().find(isTextVisible) ?? currentCard);
    showNotice("Nothing was labelled, because the selected sample was out of view. Keys now act on the outlined one.");
  }
}

function showGroup(group) {
  for (const button of document.querySelectorAll("[data-show]")) {
    button.setAttribute("aria-pressed", button.dataset.show === group);
  }
  for (const card of cards) card.hidden = Boolean(group) && card.dataset.group !== group;
  goToCard(findUnlabelledCard() ?? listShownCards()[0] ?? null);
}

const actionsByKey = new Map([
  ["g", () => labelCurrentCard("true")],
  ["b", () => labelCurrentCard("false")],
  ["m", () => labelCurrentCard("machine")],
  ["u", () => labelCurrentCard("")],
  ["s", saveLabels],
  ["arrowright", () => moveSelection(1)],
  ["j", () => moveSelection(1)],
  ["arrowleft", () => moveSelection(-1)],
  ["k", () => moveSelection(-1)],
]);

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  // On a non-Latin layout the key types another letter, so the physical key is used.
  const keyName = /^([a-z]$|Arrow)/i.test(event.key) ? event.key : event.code.replace("Key", "");
  const action = actionsByKey.get(keyName.toLowerCase());
  if (!action) return;
  event.preventDefault();
  // Auto-repeat must not label unread samples.
  if (event.repeat && !keyName.startsWith("Arrow")) return;
  showNotice("");
  action();
});

document.addEventListener("click", (event) => {
  const card = event.target.closest("article");
  const button = event.target.closest("button");
  // The first click of a double click may have scrolled another button under the pointer.
  if (event.detail > 1) return;
  if (card) selectCard(card);
  if (!button) return;
  // A click on a verdict never scrolls, so a repeated click or tap reaches the same button.
  if (button.dataset.good) labelCard(card, button.dataset.good);
  else if (button.classList.contains("save")) saveLabels();
  else showGroup(button.dataset.show ?? "");
  // A button that was activated by keyboard keeps the focus.
  if (event.detail) focusCurrentCard();
});

document.addEventListener("focusin", (event) => {
  const card = event.target.closest?.("article");
  if (card) selectCard(card);
});
window.addEventListener("storage", renderVerdicts);
window.addEventListener("focus", renderVerdicts);
window.addEventListener("beforeunload", (event) => hasUnsavedVerdicts && event.preventDefault());
new ResizeObserver(updateScrollPadding).observe(header);

history.scrollRestoration = "manual";
updateScrollPadding();
renderVerdicts();
const labelledCards = cards.filter((card) => readVerdict(card.dataset.id));
storeSamples(labelledCards);
if (labelledCards.length) {
  goToCard(findUnlabelledCard() ?? null);
} else {
  // On a first visit the instructions stay in view.
  selectCard(cards[0]);
  focusCurrentCard();
}
