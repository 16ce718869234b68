// Filtering and choosing samples. The address ends in #sample-N, so that a link can name one.

const KINDS = {
  all: () => true,
  wrong: isWrong,
  right: (sample) => isScored(sample) && !isWrong(sample),
  counterfactual: (sample) => sample.counterfactual?.found,
};
const picker = byId("sample");
const classFilters = ["truth", "predicted"].map(byId).filter(Boolean);
let listed = [];

function summary(sample) {
  const label = isWrong(sample) ? ` ✗ labelled ${report.classes[sample.truth]}` : "";
  return `${sample.index}: ${report.classes[sample.predicted]}${label}${origin(sample) && ` (${origin(sample)})`}`;
}

/** List the samples that pass the filters, and show the one at `wanted` if it is among them. */
function listSamples(wanted = Number(picker.value)) {
  const passes = (sample) => classFilters.every(({ id, value }) => value === "" || sample[id] === Number(value));
  listed = report.samples.filter(KINDS[byId("kind").value]).filter(passes);
  picker.replaceChildren(...listed.map((sample) => new Option(summary(sample), sample.index)));
  picker.selectedIndex = Math.max(0, listed.findIndex((sample) => sample.index === wanted));
  showSample();
}

function showSample() {
  const sample = listed[picker.selectedIndex];
  byId("listed").textContent = `(${listed.length} to choose from)`;
  byId("no-sample").hidden = Boolean(sample);
  byId("chosen").hidden = !sample;
  if (sample) for (const show of [showAnswer, showParts, showMaps, showCounterfactual]) show(sample);
}

function setFilters(values) {
  byId("kind").value = "all";
  for (const filter of classFilters) filter.value = values[filter.id] ?? "";
}

function followAddress() {
  const wanted = Number(location.hash.match(/^#sample-(\d+)$/)?.[1]);
  if (!report.samples.some((sample) => sample.index === wanted)) return false;
  setFilters({});
  listSamples(wanted);
  byId("samples").scrollIntoView();
  return true;
}

function onChoice(control, event, act) {
  control.addEventListener(event, () => {
    act();
    history.replaceState(null, "", listed.length ? `#sample-${picker.value}` : "#samples");
  });
}

onChoice(picker, "change", showSample);
for (const filter of [byId("kind"), ...classFilters]) onChoice(filter, "change", () => listSamples());
for (const [id, step] of [["previous", -1], ["next", 1]]) {
  onChoice(byId(id), "click", () => {
    picker.selectedIndex = (picker.selectedIndex + step + listed.length) % listed.length;
    showSample();
  });
}
for (const cell of document.querySelectorAll("#confusion button")) {
  onChoice(cell, "click", () => {
    setFilters(cell.dataset);
    listSamples();
    picker.focus({ preventScroll: true });
    byId("samples").scrollIntoView();
  });
}
addEventListener("hashchange", followAddress);
if (!followAddress()) listSamples(report.first);
requestAnimationFrame(() => setTimeout(() => performance.mark("drawn")));
