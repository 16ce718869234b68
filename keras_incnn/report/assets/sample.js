// One sample: the answer, its contributions, and its maps.

const bold = (text) => element("b", {}, text);

function classVerdict(sample) {
  const answer = report.classes[sample.predicted];
  for (const place of document.querySelectorAll(".answer")) place.textContent = answer;
  const given = report.classes[sample.truth] ?? sample.label;
  const ending = sample.scored ? "." : ", which the model does not know.";
  return ["The model answers ", bold(answer), ".", ...(given === undefined ? [] : [" Its label is ", bold(given), ending])];
}

function numberVerdict({ value, low, high, given }) {
  const truth = given === null ? [] : [" The true value is ", bold(amount(given)), "."];
  return ["The model predicts ", bold(amount(value)), `, with a ${intervalName()} of ${amount(low)} to ${amount(high)}.`, ...truth];
}

function showAnswer(sample) {
  const name = byId("sample-name");
  name.replaceChildren(`Sample ${sample.index} `);
  if (sample.scored) {
    const [wrong, right] = sample.number ? ["outside its interval", "inside its interval"] : ["mistake", "right"];
    const [className, text] = sample.wrong ? ["badge wrong", `✗ ${wrong}`] : ["badge", `✓ ${right}`];
    name.append(element("span", { className }, text));
  }
  byId("origin").textContent = sample.place;
  byId("verdict").replaceChildren(...(sample.number ? numberVerdict(sample.number) : classVerdict(sample)));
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
  const decimals = report.numbers?.decimals ?? 2;
  for (const bar of bars) Object.assign(bar, { text: signed(bar.value, decimals), colour: bar.value < 0 ? COLOURS.blue : COLOURS.red });
  drawBars(byId("parts"), bars, 26);
  offerNumbers(byId("parts"), ["Term", "Contribution", ...(parts.errors ? ["95% interval"] : [])], () =>
    bars.map(({ names, value, interval }) => [
      names.join(" × "),
      signed(value, decimals + 2),
      ...(interval ? [interval.map((end) => signed(end)).join(" to ")] : []),
    ]),
  );
  if (report.additive) {
    const [verb, written, ending] = report.numbers ? ["gets", amount, ""] : ["scores", signed, " for it"];
    byId("why").textContent = `${parts.why}.`;
    byId("sum").textContent =
      `${report.numbers?.limited ? "A sample whose terms are all at their means" : "The average training sample"} ` +
      `${verb} ${written(parts.baseline)}${ending}, ` +
      `and the bars take this one to ${written(parts.score)}.`;
  }
}

function showMaps(sample) {
  const { variables, series, variableMap, timeMap } = sample;
  const measure = report.additive ? "contribution" : "evidence";
  const written = report.additive ? asGiven : String;
  const [names, time] = [namesOf(variables), stepsOf(sample)];
  const strips = names.map((name, row) => ({
    name,
    after: measured(variables[row]),
    lines: [{ values: series[row] }],
    heat: variableMap[row],
    hover: (step) => [name + measured(variables[row]), `${time.long(step)}: ${reading(series[row][step])}`, `${measure} ${written(variableMap[row][step])}`],
  }));
  byId("empty-map").hidden = report.additive || largestSize(variableMap.flat()) > 0;
  drawStrips(byId("maps"), strips, {
    time,
    scale: report.additive ? "signed" : "evidence",
    key: report.numbers ? "Contribution: lowers, raises" : report.additive ? "Contribution: against the class, for it" : "Evidence for the class",
    above: {
      title: `Time map${largestSize(timeMap) ? "" : " (empty)"}`,
      values: timeMap,
      hover: (step) => [time.long(step), `${measure} ${written(timeMap[step])}`],
    },
  });
  offerNumbers(byId("maps"), [time.heading, "Time map", ...names.flatMap((name, row) => [shortName(name) + measured(variables[row]), `its ${measure}`])], () =>
    timeMap.map((total, step) => [
      time.short(step),
      written(total),
      ...names.flatMap((_, row) => [reading(series[row][step]), written(variableMap[row][step])]),
    ]),
  );
}

/** Each draws one part of the chosen sample. Other scripts add theirs. */
const sampleParts = [showAnswer, showParts, showMaps];
