// A regressor's predictions: against the truth, and over time.

const amount = (value) => (value === null ? "missing" : value.toFixed(report.numbers.decimals).replace("-", "−"));
const intervalName = () => `${100 * report.numbers.coverage}% interval`;
const pointRow = ({ value, low, high, given }, i) => [amount(value[i]), `${amount(low[i])} to ${amount(high[i])}`, amount(given[i])];
const pointColumns = () => ["Predicted", intervalName(), "True"];
const pointLines = (points, i) => pointRow(points, i).map((text, k) => `${pointColumns()[k]}: ${text}`);
const numberAxis = (text) => ({ title: { text: literal(text), standoff: 8 }, automargin: true, fixedrange: true, zeroline: false, gridcolor: "#eef1f4" });
const NUMBER_CHART = { height: 340, margin: { l: 0, r: 8, t: 8, b: 0 } };

function showAgainstTrue({ dots, name }) {
  const outside = dots.given.map((given, i) => given < dots.low[i] || given > dots.high[i]);
  const values = [...dots.given, ...dots.value];
  const ends = [Math.min(...values), Math.max(...values)];
  draw(byId("against-true"), (width) => ({
    traces: [
      {
        type: "scatter", mode: "markers", x: dots.given, y: dots.value, hoverinfo: "text",
        marker: {
          size: 6, opacity: 0.55,
          color: outside.map((is) => (is ? COLOURS.red : COLOURS.blue)), symbol: outside.map((is) => (is ? "x" : "circle")),
        },
        hovertext: dots.index.map((index, i) => tooltips(width)([`Sample ${index}`, ...pointLines(dots, i)])),
      },
      { type: "scatter", mode: "lines", x: ends, y: ends, line: { color: COLOURS.ink, width: 1, dash: "dash" }, hoverinfo: "skip" },
    ],
    layout: { ...NUMBER_CHART, xaxis: numberAxis(`${fittedName(name, 200)}, true`), yaxis: numberAxis("Predicted") },
  }));
  offerNumbers(byId("against-true"), ["Sample", ...pointColumns()], () => dots.index.map((index, i) => [String(index), ...pointRow(dots, i)]));
}

function showRun() {
  const run = report.numbers.runs[byId("run").selectedIndex];
  const time = run.clock ? stepsOf(run) : { title: run.axis, short: (i) => String(run.x[i]), long: (i) => `${run.axis} ${run.x[i]}` };
  const line = (y, color, width, more) => ({ type: "scatter", mode: run.x.length > 1 ? "lines" : "markers", x: run.x, y, line: { color, width }, hoverinfo: "skip", ...more });
  draw(byId("over-time"), (width) => {
    const xaxis = numberAxis(time.title);
    if (run.clock) {
      const count = Math.max(Math.floor(width / (widthOf(time.short(0)) + 60)), 1);
      const marked = range(count).map((i) => Math.floor(((i + 0.5) * run.x.length) / count));
      Object.assign(xaxis, { tickvals: marked.map((i) => run.x[i]), ticktext: marked.map((i) => literal(time.short(i))), tickangle: 0 });
    }
    const hovertext = run.x.map((_, i) => tooltips(width)([time.long(i), ...pointLines(run, i)]));
    const traces = [
      line(run.low, COLOURS.blue, 0),
      line(run.high, COLOURS.blue, 0, { fill: "tonexty", fillcolor: `${COLOURS.blue}2e` }),
      line(run.given, COLOURS.ink, 1.2),
      line(run.value, COLOURS.blue, 1.6, { hoverinfo: "text", hovertext }),
    ];
    return { traces, layout: { ...NUMBER_CHART, hovermode: "x", xaxis, yaxis: numberAxis(fittedName(report.numbers.name, 260)) } };
  });
  offerNumbers(byId("over-time"), [time.title, ...pointColumns()], () => run.x.map((_, i) => [time.short(i), ...pointRow(run, i)]));
}

if (byId("against-true")) showAgainstTrue(report.numbers);
if (report.numbers) addChooser("run", byId("run"), showRun);
