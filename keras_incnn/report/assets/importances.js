// The importances, overall or for one class.

function showImportances() {
  const { terms, shares, intervals, others, othersShare } = report.importances[1 + Number(byId("importance-class").value)];
  const bars = terms.map((term, i) => ({
    names: namesOf(term),
    value: shares[i],
    text: percent(shares[i]),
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

byId("importance-class").addEventListener("change", showImportances);
showImportances();
