// The report's data, and how its names and numbers are written. The scripts are joined into one module.

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);

const shorter = new Map(report.shorter);

/** A name, and before it the shorter forms that still tell it from the others, shortest first. */
const formsOf = (name) => [...(shorter.get(name) ?? []), name];
const shortName = (name) => formsOf(name).slice(0, 2).at(-1);
const namesOf = (variables) => variables.map((variable) => report.variables[variable]);
/** What follows the name of a variable whose curve is measured against the conditions. */
const measured = (variable) => (report.conditions.length && !report.conditions.includes(variable) ? " for its conditions" : "");
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const range = (count, start = 0) => Array.from({ length: count }, (_, i) => start + i);
const largestSize = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
const brief = (value, digits = 3) => String(Number(value.toPrecision(digits)));

/** Enough significant digits to tell two values apart, however large their common offset. */
function digitsApart(a, b) {
  const shared = a === b ? 3 : Math.floor(Math.log10(largestSize([a, b]) / Math.abs(a - b)));
  return Math.min(3 + Math.max(shared, 0), 12);
}

function signed(value, decimals = 2) {
  const size = Math.abs(value).toFixed(decimals);
  return Number(size) === 0 ? size : (value < 0 ? "−" : "+") + size;
}

/** A number that Python has rounded already. */
const asGiven = (value) => (value === 0 ? "0" : (value < 0 ? "−" : "+") + Math.abs(value));
const reading = (value) => value ?? "missing";

/** How a sample's steps are named: by its `clock` if it has one, or else by their number. */
function stepsOf({ clock }) {
  if (!clock) return { heading: "Step", title: "Step", short: String, long: (step) => `step ${step}` };
  const { day, ticks, zone } = clock;
  const shared = [day.trim().replace("0 days", ""), zone && `UTC${zone}`].filter(Boolean).join(", ");
  const title = shared ? `Time (${shared})` : "Time";
  return { heading: title, title, ticks, short: (step) => ticks[step], long: (step) => day + ticks[step] + zone };
}

function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return share > 0.999 && share < 1 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

/** An element whose string children are always text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Offer a chart's numbers as a table, for those who cannot hover. It is built only while it is open. */
function offerNumbers(chart, columns, makeRows) {
  const details = chart.parentElement.querySelector(".numbers");
  details.ontoggle = () => {
    details.querySelector(".scroll")?.remove();
    if (!details.open) return;
    const head = element("tr", {}, ...columns.map((name) => element("th", { scope: "col" }, name)));
    const body = element("tbody", {});
    for (const [name, ...cells] of makeRows()) {
      const heading = element("th", { scope: "row" }, name);
      body.append(element("tr", {}, heading, ...cells.map((cell) => element("td", {}, cell))));
    }
    const table = element("table", { className: "plain" }, element("thead", {}, head), body);
    details.append(element("div", { className: "scroll", tabIndex: 0, role: "region", ariaLabel: "The numbers" }, table));
  };
  details.ontoggle();
}
