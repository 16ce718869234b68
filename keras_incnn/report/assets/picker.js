// Filtering and choosing samples.

const hasCounterfactual = (sample) => Boolean(sample.counterfactual?.found);
const KINDS = {
  all: () => true,
  wrong: (sample) => sample.wrong,
  right: (sample) => sample.scored && !sample.wrong,
  counterfactual: hasCounterfactual,
};
const picker = byId("sample");
const classFilters = ["truth", "predicted"].map(byId).filter(Boolean);
const filters = [byId("kind"), ...classFilters];
const held = (number) => report.samples.find((sample) => String(sample.index) === number);
let listed = [];
let absent; // The sample that the address names and the page lacks.

function summary(sample) {
  const room = picker.clientWidth / (sample.wrong ? 2 : 1) - 70;
  const name = (code) => fittedName(report.classes[code], room);
  const { number } = sample;
  const answer = number ? amount(number.value) : name(sample.predicted);
  const label = !sample.wrong ? "" : number ? ` ✗ truly ${amount(number.given)}` : ` ✗ labelled ${name(sample.truth)}`;
  const remarks = [hasCounterfactual(sample) && "with a counterfactual", sample.place].filter(Boolean).join("; ");
  return `${sample.index}: ${answer}${label}${remarks && ` (${remarks})`}`;
}

function passes(sample) {
  const ofClass = ({ id, value }) => value === "" || sample[id] === Number(value);
  return KINDS[byId("kind").value](sample) && classFilters.every(ofClass);
}

/** List the samples that pass the filters. Show `wanted`, or else one with a counterfactual, or the first. */
function listSamples(wanted, missing) {
  absent = missing;
  listed = report.samples.filter(passes);
  picker.replaceChildren(...listed.map((sample) => new Option(summary(sample), sample.index)));
  const position = listed.includes(wanted) ? listed.indexOf(wanted) : listed.findIndex(hasCounterfactual);
  picker.selectedIndex = absent ? -1 : Math.max(position, 0);
  showSample();
}

function whyNoSample() {
  if (!absent) return "No sample on this page matches these filters.";
  const count = Number(byId("no-sample").dataset.samples);
  return /^\d+$/.test(absent) && Number(absent) < count
    ? `This page does not hold sample ${absent}. To stay small it holds only some; choose one of those above.`
    : `There is no sample ${absent}: the samples are numbered from 0 to ${count - 1}. Choose one above.`;
}

function showSample() {
  const sample = listed[picker.selectedIndex];
  if (sample) absent = undefined;
  byId("listed").textContent = `(${listed.length} to choose from)`;
  Object.assign(byId("no-sample"), { hidden: Boolean(sample), textContent: sample ? "" : whyNoSample() });
  byId("chosen").hidden = !sample;
  if (sample) for (const show of sampleParts) show(sample);
}

/** Show the samples that pass the filters in `choices`, which are named like their choosers. */
function filterSamples(choices, wanted, missing) {
  for (const filter of filters) choose(filter, choices[filter.id]);
  if (wanted && "sample" in choices && !passes(wanted)) for (const filter of filters) choose(filter);
  listSamples(wanted, missing);
}

onChoice(picker, "change", showSample);
for (const filter of filters) onChoice(filter, "change", () => listSamples(held(picker.value)));
for (const [id, step] of [["previous", -1], ["next", 1]]) {
  onChoice(byId(id), "click", () => {
    picker.selectedIndex = (picker.selectedIndex + step + listed.length) % listed.length;
    showSample();
  });
}
// Any section can lead to samples, with a button that has `data-sample`, `data-truth` or `data-predicted`.
for (const button of document.querySelectorAll("button[data-sample], button[data-truth], button[data-predicted]")) {
  button.addEventListener("click", () => {
    const { sample } = button.dataset;
    filterSamples(button.dataset, held(sample), held(sample) ? undefined : sample);
    remember();
    picker.focus({ preventScroll: true });
    byId("samples").scrollIntoView();
  });
}
addView({
  read: () => ({
    sample: absent ?? picker.value,
    ...Object.fromEntries(filters.map((filter) => [filter.id, chosenIn(filter)])),
  }),
  show: (choices) => {
    const wanted = held(choices.sample ?? String(report.first));
    filterSamples(choices, wanted, wanted ? undefined : choices.sample);
  },
});
