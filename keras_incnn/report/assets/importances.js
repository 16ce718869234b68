// The importances, overall or for one class.

const importanceClass = byId("importance-class");

function showImportances() {
  const { terms, shares, intervals, doubtful, others, othersShare } = report.importances[importanceClass.selectedIndex];
  const bars = terms.map((term, i) => ({
    names: namesOf(term),
    value: shares[i],
    text: percent(shares[i]) + (doubtful[i] ? " ?" : ""),
    doubtful: doubtful[i],
    interval: intervals[i],
    colour: term.length > 1 ? COLOURS.amber : COLOURS.blue,
    striped: term.length > 1,
  }));
  if (others) {
    bars.push({ names: [counted(others, "other term")], value: othersShare, text: percent(othersShare), colour: COLOURS.rule });
  }
  drawBars(byId("importances"), bars, bars.length > 8 ? 25 : 36);
  offerNumbers(byId("importances"), ["Term", "Share", "95% interval"], () =>
    bars.map((bar) => [bar.names.join(" × "), bar.text, bar.interval?.map(percent).join(" to ") ?? ""]),
  );
}

addChooser("for", importanceClass, showImportances);
