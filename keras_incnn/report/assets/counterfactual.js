// A sample's counterfactual, and the rules that tell the two apart.

const SMALL_CHANGE = 0.1; // In standard deviations.
const COUNTERFACTUAL_LINE = { dash: "5px,3px", color: "#b34700", width: 2 };

function showCounterfactual({ counterfactual }) {
  if (!byId("what-if")) return;
  const found = Boolean(counterfactual?.found);
  byId("what-if").hidden = !found;
  byId("no-counterfactual").hidden = found;
  byId("no-counterfactual").textContent = counterfactual
    ? `No counterfactual was found for this sample in ${counterfactual.queries} tries. One may still exist.`
    : "No counterfactual was sought for this sample. To see those that have one, choose “with a counterfactual” under Show.";
  if (found) {
    showChange(counterfactual);
    showRules(counterfactual);
  }
}

function showChange({ becomes, changed, variables, before, after, change }) {
  const names = namesOf(variables);
  const most = largestSize(change.flat());
  const peak = change.findIndex((steps) => steps.includes(most));
  const peakStep = change[peak].indexOf(most);
  const ends = [before[peak][peakStep], after[peak][peakStep]];
  const [from, to] = ends.map((value) => brief(value, digitsApart(...ends)));
  byId("becomes").replaceChildren(
    "The model would answer ",
    element("b", {}, report.classes[becomes]),
    ` after a change to ${counted(changed, "variable")}${changed > names.length ? `, ${names.length} of them shown` : ""}. `,
    `The change is largest at step ${peakStep}, where ${names[peak]} goes from ${from} to ${to}.`,
    most < SMALL_CHANGE ? " That is very little: the answer for this sample is fragile." : "",
  );
  const strips = names.map((name, row) => ({
    title: name,
    lines: [{ values: before[row] }, { values: after[row], ...COUNTERFACTUAL_LINE }],
    heat: change[row],
    hover: (step) => [name, `step ${step}: ${before[row][step]}`, `would be ${after[row][step]}`],
  }));
  drawStrips(byId("counterfactual"), strips, { scale: "change", key: "Change, in standard deviations" });
  offerNumbers(byId("counterfactual"), ["Step", ...names.flatMap((name) => [name, "would be"])], () =>
    before[0].map((_, step) => [step, ...names.flatMap((_, row) => [before[row][step], after[row][step]])]),
  );
}

function showRules({ rules, fidelity }) {
  byId("rules").querySelectorAll("dd").forEach((place, i) => (place.textContent = rules[i].text));
  byId("fidelity").textContent = `On fresh series near this one, the rules agree with the model ${percent(fidelity)} of the time.`;
  const strips = rules.flatMap((rule, i) =>
    rule.conditions.map(({ name, present, variable, series, start, shape, word, misfit, tolerance }) => {
      const fit = word ? `SAX word ${word}` : `off by ${brief(misfit)}, limit ${brief(tolerance)}`;
      const own = i ? COUNTERFACTUAL_LINE : {};
      return {
        title: `${i ? "Counterfactual" : "Sample"} ${present ? "has" : "lacks"} ${name} in ${report.variables[variable]}`,
        remark: fit,
        lines: [{ values: series, ...own }, { values: shape, start, color: `${COLOURS.green}99`, width: 6 }],
        hover: (step) => [
          `step ${step}: ${series[step]}`,
          ...(step - start in shape ? [`shape ${name}: ${shape[step - start]}`, fit] : []),
        ],
        numbers: [`${start} to ${start + shape.length - 1}`, fit, shape.map((value) => brief(value, 6)).join(", ")],
      };
    }),
  );
  drawStrips(byId("shapes"), strips, { scale: "blank" });
  offerNumbers(byId("shapes"), ["Condition", "Best fit at steps", "Fit", "Shape"], () =>
    strips.map((strip) => [strip.title, ...strip.numbers]),
  );
}
