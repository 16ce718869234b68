// One sample: the answer, its contributions, and its maps.

const isScored = (sample) => sample.truth >= 0;
const isWrong = (sample) => isScored(sample) && sample.truth !== sample.predicted;

function showAnswer(sample) {
  const answer = report.classes[sample.predicted];
  const name = byId("sample-name");
  name.replaceChildren(`Sample ${sample.index} `);
  if (isScored(sample)) {
    const [className, text] = isWrong(sample) ? ["badge wrong", "✗ mistake"] : ["badge", "✓ right"];
    name.append(element("span", { className }, text));
  }
  byId("origin").textContent = sample.place;
  const given = report.classes[sample.truth] ?? sample.label;
  const ending = isScored(sample) ? "." : ", which the model does not know.";
  const label = given === undefined ? [] : [" Its label is ", element("b", {}, given), ending];
  byId("verdict").replaceChildren("The model answers ", element("b", {}, answer), ".", ...label);
  for (const place of document.querySelectorAll(".answer")) place.textContent = answer;
  const unfamiliar = namesOf(sample.unfamiliar ?? []);
  const listing = unfamiliar.slice(0, 5).join(", ") + (unfamiliar.length > 5 ? ` and ${unfamiliar.length - 5} more` : "");
  byId("unfamiliar").hidden = !unfamiliar.length;
  byId("unfamiliar").textContent = `Unlike anything in training: ${listing}. Check the sensor before you trust this answer.`;

  const rows = (sample.probabilities ?? []).map(([code, share]) =>
    element(
      "tr",
      {},
      element("th", { scope: "row", title: report.classes[code] }, fittedName(report.classes[code], 200)),
      element("td", { className: "track", style: `--share: ${share}` }),
      // A probability that is 0 or 1 in floating point is no certainty.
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

function showMaps(sample) {
  const { variables, series, variableMap, timeMap } = sample;
  const measure = report.additive ? "contribution" : "evidence";
  const written = report.additive ? asGiven : String;
  const [names, time] = [namesOf(variables), stepsOf(sample)];
  const strips = names.map((name, row) => ({
    name,
    lines: [{ values: series[row] }],
    heat: variableMap[row],
    hover: (step) => [name, `${time.long(step)}: ${reading(series[row][step])}`, `${measure} ${written(variableMap[row][step])}`],
  }));
  byId("empty-map").hidden = report.additive || largestSize(variableMap.flat()) > 0;
  drawStrips(byId("maps"), strips, {
    time,
    scale: report.additive ? "signed" : "evidence",
    key: report.additive ? "Contribution: against the class, for it" : "Evidence for the class",
    above: {
      title: `Time map${largestSize(timeMap) ? "" : " (empty)"}`,
      values: timeMap,
      hover: (step) => [time.long(step), `${measure} ${written(timeMap[step])}`],
    },
  });
  offerNumbers(byId("maps"), [time.heading, "Time map", ...names.flatMap((name) => [shortName(name), `its ${measure}`])], () =>
    timeMap.map((total, step) => [
      time.short(step),
      written(total),
      ...names.flatMap((_, row) => [reading(series[row][step]), written(variableMap[row][step])]),
    ]),
  );
}

/** Each draws one part of the chosen sample. Other scripts add theirs. */
const sampleParts = [showAnswer, showParts, showMaps];
