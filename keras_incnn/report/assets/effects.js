// Each leading term's curves, maps or shapes, for the chosen class.

const effectClass = byId("effect-class");
const faint = (colour, opacity) => colour + Math.round(255 * opacity).toString(16).padStart(2, "0");
// The share of a curve's chart that the histograms under it take.
const DATA_HEIGHT = 0.2;

function effectAxis(label, pixels, more) {
  const title = { text: wrapped(label, pixels).map(literal).join("<br>"), standoff: 6 };
  return { title, fixedrange: true, automargin: true, showgrid: false, zeroline: false, showline: true, linecolor: COLOURS.rule, ...more };
}

function effectFrame({ labels }, width) {
  return { height: 260, margin: { l: 8, r: 8, t: 8, b: 8 }, hovermode: "x", xaxis: effectAxis(labels[0], width - 70, { tickangle: 0 }) };
}

/** A line within its band. */
function banded(x, y, margins, colour, more) {
  const edge = (sign) => y.map((value, i) => (value === null ? null : value + sign * margins[i]));
  const band = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false, yaxis: more.yaxis };
  return [
    { ...band, y: edge(-1) },
    { ...band, y: edge(1), fill: "tonexty", fillcolor: faint(colour, 0.16) },
    { x, y, mode: "lines", line: { color: colour, dash: more.dash }, hoverinfo: "x+y", showlegend: false, yaxis: more.yaxis },
  ];
}

const EFFECT_CHARTS = {
  curve(part, width) {
    const { x, y, margin, sides, shares, thresholds, labels } = part;
    const bin = (x.at(-1) - x[0]) / shares[0].length;
    const colours = sides.length > 1 ? [COLOURS.red, COLOURS.blue] : [COLOURS.muted];
    const histograms = sides.map((name, side) => ({
      type: "bar", name: literal(fittedName(name, 0.35 * width)), yaxis: "y2", hoverinfo: "skip",
      x: shares[side].map((_, i) => x[0] + (i + 0.5) * bin), y: shares[side], width: bin,
      marker: { color: faint(colours[side], 0.5) },
    }));
    const frame = effectFrame(part, width);
    const layout = {
      ...frame,
      barmode: "overlay",
      showlegend: true,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false, traceorder: "normal" },
      xaxis: { ...frame.xaxis, anchor: "y2", range: [x[0], x.at(-1)] },
      yaxis: effectAxis(labels[1], 150, { domain: [DATA_HEIGHT + 0.03, 1], range: part.range, zeroline: true, zerolinecolor: COLOURS.muted }),
      yaxis2: { domain: [0, DATA_HEIGHT], visible: false, fixedrange: true },
      shapes: thresholds.map((at) => ({ type: "line", x0: at, x1: at, yref: "paper", y0: 0, y1: 1, line: { width: 1, dash: "dot", color: COLOURS.muted } })),
    };
    const rows = () => x.map((value, i) => [String(value), asGiven(y[i]), `±${margin[i]}`]);
    return { traces: [...banded(x, y, margin, COLOURS.ink, {}), ...histograms], layout, columns: [...labels, "95% margin"], rows };
  },

  map(part, width) {
    const { x, y, cells, labels } = part;
    const trace = {
      type: "heatmap", x, y, z: cells, zmid: 0, hoverongaps: false, hoverinfo: "x+y+z",
      colorscale: [[0, COLOURS.blue], [0.5, "#f1f1f1"], [1, COLOURS.red]],
      colorbar: { thickness: 10, outlinewidth: 0, xpad: 4, title: { text: literal(labels[2]), side: "right" } },
    };
    const layout = { ...effectFrame(part, width), hovermode: "closest", yaxis: effectAxis(labels[1], 200) };
    const rows = () => cells.flatMap((row, j) => row.flatMap((cell, i) => (cell === null ? [] : [[String(x[i]), String(y[j]), asGiven(cell)]])));
    return { traces: [trace], layout, columns: labels, rows };
  },

  shape(part, width) {
    const { x, means, spreads, ranges, where, labels } = part;
    const colour = part.raises ? COLOURS.red : COLOURS.blue;
    const traces = means.flatMap((mean, side) => banded(x, mean, spreads[side], colour, side ? { yaxis: "y2", dash: "dash" } : {}));
    const layout = {
      ...effectFrame(part, width),
      yaxis: effectAxis(labels[1], 200, { range: ranges[0] }),
      ...(means[1] && { yaxis2: effectAxis(labels[2], 200, { range: ranges[1], overlaying: "y", side: "right" }) }),
      shapes: where ? [{ type: "rect", x0: where[0], x1: where[1], yref: "paper", y0: 0, y1: 1, fillcolor: faint(COLOURS.muted, 0.1), line: { width: 0 } }] : [],
    };
    return { traces, layout, columns: labels, rows: () => x.map((time, i) => [String(time), ...means.map((mean) => String(reading(mean[i])))]) };
  },
};

function showEffects() {
  document.querySelectorAll(".effects").forEach((group, i) => (group.hidden = i !== (effectClass?.selectedIndex ?? 0)));
  document.querySelectorAll(".effects .chart").forEach((chart, i) => {
    if (chart.closest(".effects").hidden) return;
    const figure = (width) => EFFECT_CHARTS[report.effects[i].kind](report.effects[i], width);
    const { columns, rows } = figure(PRINTED_WIDTH);
    draw(chart, figure);
    offerNumbers(chart, columns, rows);
  });
}

addChooser("on", effectClass, showEffects);
