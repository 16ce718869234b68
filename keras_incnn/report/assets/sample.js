// One sample: the answer, its contributions, and its maps.

const isScored = (sample) => sample.truth >= 0;
const isWrong = (sample) => isScored(sample) && sample.truth !== sample.predicted;
const origin = ({ recording, start }) =>
  [recording !== undefined && `recording ${recording}`, start !== undefined && `start ${start}`].filter(Boolean).join(", ");

function showAnswer(sample) {
  const answer = report.classes[sample.predicted];
  const name = byId("sample-name");
  name.replaceChildren(`Sample ${sample.index} `);
  if (isScored(sample)) {
    const [className, text] = isWrong(sample) ? ["badge wrong", "✗ mistake"] : ["badge", "✓ right"];
    name.append(element("span", { className }, text));
  }
  byId("origin").textContent = origin(sample);
  const given = report.classes[sample.truth] ?? sample.label;
  const ending = isScored(sample) ? "." : ", which the model does not know.";
  const label = given === undefined ? [] : [" Its label is ", element("b", {}, given), ending];
  byId("verdict").replaceChildren("The model answers ", element("b", {}, answer), ".", ...label);
  for (const place of document.querySelectorAll(".answer")) place.textContent = answer;

  const rows = (sample.probabilities ?? []).map(([code, share]) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, report.classes[code]),
      element("td", { className: "track", style: `--share: ${share}` }),
      // A probability that was rounded to 0 or 1 is no certainty.
      element("td", {}, percent(Math.min(Math.max(share, 1e-6), 1 - 1e-6))),
    ),
  );
  byId("probabilities").replaceChildren(...rows);
}

function showParts({ parts }) {
  byId("no-parts").hidden = Boolean(parts);
  byId("with-parts").hidden = !parts;
  if (!parts) return;
  const bars = parts.terms.map((term, i) => ({
    names: namesOf(term),
    value: parts.values[i],
    interval: parts.errors && [parts.values[i] - parts.errors[i], parts.values[i] + parts.errors[i]],
    striped: term.length > 1,
  }));
  if (parts.others) bars.push({ names: [counted(parts.others, "other term")], value: parts.rest });
  for (const bar of bars) Object.assign(bar, { text: signed(bar.value), colour: bar.value < 0 ? COLOURS.blue : COLOURS.red });
  drawBars(byId("parts"), bars, 26);
  offerNumbers(byId("parts"), ["Term", "Contribution", ...(parts.errors ? ["95% interval"] : [])], () =>
    bars.map(({ names, value, interval }) => [
      names.join(" × "),
      signed(value, 4),
      ...(interval ? [interval.map((end) => signed(end)).join(" to ")] : []),
    ]),
  );
  if (report.additive) {
    byId("sum").textContent =
      `The average training sample scores ${signed(parts.baseline)} for it, ` +
      `and the bars take this one to ${signed(parts.score)}.`;
  }
}

function showMaps({ variables, series, variableMap, timeMap }) {
  const measure = report.additive ? "contribution" : "evidence";
  const written = (value) => (report.additive ? signed(value, 4) : value.toFixed(4));
  const names = namesOf(variables);
  const strips = names.map((name, row) => ({
    title: name,
    lines: [{ values: series[row] }],
    heat: variableMap[row],
    hover: (step) => [name, `step ${step}: ${series[row][step]}`, `${measure} ${written(variableMap[row][step])}`],
  }));
  byId("empty-map").hidden = report.additive || largestSize(variableMap.flat()) > 0;
  drawStrips(byId("maps"), strips, {
    scale: report.additive ? "signed" : "evidence",
    key: report.additive ? "Contribution: against the class, for it" : "Evidence for the class",
    above: {
      title: `Time map${largestSize(timeMap) ? "" : " (empty)"}`,
      values: timeMap,
      hover: (step) => [`step ${step}`, `${measure} ${written(timeMap[step])}`],
    },
  });
  offerNumbers(byId("maps"), ["Step", "Time map", ...names.flatMap((name) => [name, `its ${measure}`])], () =>
    timeMap.map((total, step) => [
      step,
      written(total),
      ...names.flatMap((_, row) => [series[row][step], written(variableMap[row][step])]),
    ]),
  );
}
