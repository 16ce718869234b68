// What all charts share, and bar charts. Only `draw` calls Plotly.

const COLOURS = { ink: "#17222e", muted: "#55626f", rule: "#dde2e8", blue: "#2a72b5", red: "#cf4a33", amber: "#e69f00", green: "#008566" };
const FONT = { family: getComputedStyle(document.body).fontFamily, size: 12.5, color: COLOURS.ink };
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `${FONT.size}px ${FONT.family}` });

/** Plotly reads tags and entities in every label. */
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const widthOf = (text) => ruler.measureText(text).width;

/** The longest form of a name that fits in `pixels`, or else its shortest. */
const fittedName = (name, pixels) => formsOf(name).findLast((form, i) => !i || widthOf(form) <= pixels);

/** `text` as lines of at most `pixels`, broken at spaces where it has any. */
function wrapped(text, pixels) {
  const lines = [""];
  for (const piece of text.split(/(?<= )/).flatMap((word) => (widthOf(word) > pixels ? [...word] : [word]))) {
    if (lines.at(-1) && widthOf((lines.at(-1) + piece).trimEnd()) > pixels) lines.push("");
    lines.push(lines.pop() + piece);
  }
  return lines.map((line) => line.trimEnd());
}

/** A function that gives the tooltip of some lines of text, in a chart of this width. */
function tooltips(width) {
  const known = new Map();
  const fit = (line) => (line.length < 24 ? [line] : (known.get(line) ?? known.set(line, wrapped(line, 0.6 * width)).get(line)));
  return (lines) => lines.flatMap(fit).map(literal).join("<br>");
}

const redraws = new Map();
const resizes = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.clientWidth !== target.layout?.width) requestAnimationFrame(redraws.get(target));
  }
});
// Printing gives no time to react to the paper's width, so the charts take one that fits A4 and Letter.
const PRINTED_WIDTH = 620;
let printing = false;
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    printing = event === "beforeprint";
    for (const redraw of redraws.values()) redraw();
  });
}

/** Draw the figure that `make` gives for the chart's width, and again whenever that changes. */
function draw(chart, make) {
  const redraw = () => {
    if (!chart.clientWidth) return;
    const width = printing ? PRINTED_WIDTH : chart.clientWidth;
    const { traces, layout } = make(width);
    const hoverlabel = { bgcolor: "white", bordercolor: COLOURS.muted, font: FONT, align: "left" };
    const shared = { width, font: FONT, showlegend: false, dragmode: false, hoverlabel };
    Plotly.react(chart, traces, { ...shared, ...layout }, { displayModeBar: false, typesetMath: false, showTips: false });
  };
  redraws.set(chart, redraw);
  redraw();
  resizes.observe(chart);
}

/** `bars` are `{names, value, text, colour, striped, doubtful, interval}`, from the top. */
function drawBars(chart, bars, rowHeight) {
  // The caption explains only the marks that the chart has.
  for (const mark of ["striped", "doubtful"]) chart.closest("figure").classList.toggle(mark, bars.some((bar) => bar[mark]));
  draw(chart, (width) => {
    const room = 0.48 * width;
    const tooltip = tooltips(width);
    const labels = bars.map(({ names }) => {
      const lines = widthOf(names.join(" × ")) <= room ? [names.join(" × ")] : names;
      return lines.map((line, i) => (i ? "× " : "") + fittedName(line, i ? room - 12 : room));
    });
    const ends = bars.flatMap((bar) => [0, bar.value, ...(bar.interval ?? [])]);
    const [low, high] = [Math.min(...ends), Math.max(...ends)];
    const pad = 0.02 * (high - low || 1);
    const height = Math.max(rowHeight, labels.some((lines) => lines.length > 1) ? 36 : 0);
    const rows = range(bars.length);
    const side = { fixedrange: true, showgrid: false, zeroline: false, range: [bars.length - 0.5, -0.5], tickvals: rows };
    const trace = {
      type: "bar",
      orientation: "h",
      y: rows,
      x: bars.map((bar) => bar.value),
      width: 16 / height,
      marker: {
        color: bars.map((bar) => bar.colour),
        opacity: bars.map((bar) => (bar.doubtful ? 0.35 : 1)),
        pattern: {
          shape: bars.map((bar) => (bar.striped ? "/" : "")),
          bgcolor: bars.map((bar) => bar.colour), fgcolor: "white", fgopacity: 0.5, size: 7,
        },
      },
      error_x: {
        visible: bars.some((bar) => bar.interval),
        symmetric: false,
        array: bars.map((bar) => (bar.interval?.[1] ?? bar.value) - bar.value),
        arrayminus: bars.map((bar) => bar.value - (bar.interval?.[0] ?? bar.value)),
        color: COLOURS.ink,
        thickness: 1.3,
        width: 0,
      },
      hoverinfo: "text",
      hovertext: bars.map((bar) => tooltip([...bar.names.map((name, i) => (i ? "× " : "") + name), bar.text])),
    };
    const layout = {
      height: height * bars.length + 8,
      margin: { l: Math.max(...labels.flat().map(widthOf)) + 12, r: 60, t: 4, b: 4, pad: 4 },
      hovermode: "y",
      xaxis: { fixedrange: true, range: [low - pad, high + pad], showticklabels: false, showgrid: false, zerolinecolor: COLOURS.muted },
      yaxis: { ...side, ticktext: labels.map((lines) => lines.map(literal).join("<br>")) },
      annotations: bars.map((bar, y) => note(bar.text, { x: 1, y, xanchor: "right", xshift: 60, yanchor: "middle" })),
    };
    return { traces: [trace], layout };
  });
}

const note = (text, place) => ({ text: literal(text), xref: "paper", showarrow: false, borderpad: 0, ...place });
