// A sample's counterfactual, and the rules that tell the two apart.

const SMALL_CHANGE = 0.1; // In standard deviations.
const COUNTERFACTUAL_LINE = { dash: "5px,3px", color: "#b34700", width: 2 };

function showCounterfactual(sample) {
  const { counterfactual } = sample;
  const found = Boolean(counterfactual?.found);
  byId("what-if").hidden = !found;
  byId("no-counterfactual").hidden = found;
  byId("no-counterfactual").textContent = counterfactual
    ? `No counterfactual was found ${sample.wrong ? "that makes this answer right" : "for this sample"} ` +
      `in ${counterfactual.queries} tries. One may still exist.`
    : "No counterfactual was sought for this sample. To see those that have one, choose “with a counterfactual” under Show.";
  if (found) {
    byId("what-if-title").textContent = sample.wrong ? "What would have made it right" : "What would have to be different";
    showChange(counterfactual, stepsOf(sample));
    showRules(counterfactual, stepsOf(sample));
  }
}

function showChange({ becomes, probability, words, changed, variables, before, after, change }, time) {
  const names = namesOf(variables);
  byId("becomes").replaceChildren(
    "The model would answer ",
    bold(report.numbers ? amount(becomes) : becomes),
    probability ? `, at ${percent(Math.min(probability, 1 - 1e-6))},` : "",
    ` with ${words}.`,
    changed > names.length ? ` Of the ${changed} variables that change, ${names.length} are shown.` : "",
    largestSize(change.flat()) < SMALL_CHANGE ? " That is very little: the answer for this sample is fragile." : "",
  );
  const strips = names.map((name, row) => ({
    name,
    after: measured(variables[row]),
    lines: [{ values: before[row] }, { values: after[row], ...COUNTERFACTUAL_LINE }],
    heat: change[row],
    hover: (step) => [name, `${time.long(step)}: ${reading(before[row][step])}`, `would be ${reading(after[row][step])}`],
  }));
  drawStrips(byId("counterfactual"), strips, { time, scale: "change", key: "Change, in standard deviations" });
  offerNumbers(byId("counterfactual"), [time.heading, ...names.flatMap((name) => [shortName(name), "would be"])], () =>
    before[0].map((_, step) => [time.short(step), ...names.flatMap((_, row) => [before[row][step], after[row][step]].map(reading))]),
  );
}

function showRules({ rules, fidelity }, time) {
  byId("rules").querySelectorAll("dd").forEach((place, i) => (place.textContent = rules[i].text));
  byId("fidelity").textContent = `On fresh series near this one, the rules agree with the model ${percent(fidelity)} of the time.`;
  const strips = rules.flatMap((rule, i) =>
    rule.conditions.map(({ name, present, variable, series, start, shape, low, high, word, misfit, tolerance }) => {
      const [off, limit] = [misfit, tolerance].map((value) => brief(value, digitsApart(misfit, tolerance) - 1));
      const fit = word
        ? `${present ? "inside" : "outside"} the bands of the SAX word ${word}`
        : `${off} away, ${present ? "within" : "beyond"} the ${limit} allowed`;
      const own = i ? COUNTERFACTUAL_LINE : {};
      return {
        title: `${i ? "Counterfactual" : "Sample"} ${present ? "has" : "lacks"} ${name} in `,
        name: report.variables[variable],
        remark: fit,
        lines: [{ values: series, ...own }, { values: shape, start, color: `${COLOURS.green}99`, width: 5 }],
        band: { low, high, start },
        hover: (step) => [
          `${time.long(step)}: ${reading(series[step])}`,
          ...(step - start in shape ? [`shape ${name}: ${shape[step - start]}`, fit] : []),
        ],
        numbers: [[start, start + shape.length - 1].map(time.short).join(" to "), fit, shape.map((value) => brief(value, 6)).join(", ")],
      };
    }),
  );
  drawStrips(byId("shapes"), strips, { time, scale: "blank" });
  offerNumbers(byId("shapes"), ["Condition", "Best fit at", "Fit", "Shape"], () =>
    strips.map((strip) => [strip.title + shortName(strip.name), ...strip.numbers]),
  );
}

if (byId("what-if")) sampleParts.push(showCounterfactual);
