// The two kinds of chart: bars, and series stacked over a heat map. Only this file speaks to Plotly.

const COLOURS = { ink: "#17222e", muted: "#55626f", rule: "#dde2e8", blue: "#2a72b5", red: "#cf4a33", amber: "#e69f00", green: "#008566" };
// Light enough at both ends for a dark line to show on top.
const SCALES = {
  signed: [[0, "#5b9bd5"], [0.5, "#f7f7f7"], [1, "#ea6f54"]],
  evidence: [[0, "#f7f7f7"], [1, "#ea6f54"]],
  change: [[0, "#f7f7f7"], [1, "#f2b84b"]],
  blank: [[0, "#f7f7f7"], [1, "#f7f7f7"]],
};
const FONT = { family: getComputedStyle(document.body).fontFamily, size: 12.5, color: COLOURS.ink };
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `${FONT.size}px ${FONT.family}` });

/** Plotly reads tags and entities in every label. */
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const widthOf = (text) => ruler.measureText(text).width;

/** `text`, cut in the middle to `pixels`, since names often differ only at their ends. */
function fitted(text, pixels) {
  const letters = [...text];
  for (let kept = Math.min(letters.length - 1, 200); widthOf(text) > pixels && kept > 1; kept--) {
    text = `${letters.slice(0, Math.ceil(kept / 2)).join("")}…${letters.slice(-Math.floor(kept / 2)).join("")}`;
  }
  return text;
}

const tooltip = (chart, lines) => lines.map((line) => literal(fitted(line, 0.8 * chart.clientWidth))).join("<br>");

const redraws = new Map();
const resizes = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.clientWidth !== target.layout?.width) requestAnimationFrame(redraws.get(target));
  }
});

/** Draw the figure that `make` gives for the chart's width, and again whenever that changes. */
function draw(chart, make) {
  const redraw = () => {
    if (!chart.clientWidth) return;
    const { traces, layout } = make(chart.clientWidth);
    const hoverlabel = { bgcolor: "white", bordercolor: COLOURS.muted, font: FONT, align: "left" };
    const shared = { width: chart.clientWidth, font: FONT, showlegend: false, dragmode: false, hoverlabel };
    Plotly.react(chart, traces, { ...shared, ...layout }, { displayModeBar: false, typesetMath: false, showTips: false });
  };
  redraws.set(chart, redraw);
  redraw();
  resizes.observe(chart);
}

/** `bars` are `{names, value, text, colour, striped, interval}`, from the top. */
function drawBars(chart, bars, rowHeight) {
  draw(chart, (width) => {
    const room = 0.42 * width;
    const labels = bars.map(({ names }) => {
      const lines = widthOf(names.join(" × ")) <= room ? [names.join(" × ")] : names;
      return lines.map((line, i) => (i ? "× " : "") + fitted(line, i ? room - 12 : room));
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
        pattern: { shape: bars.map((bar) => (bar.striped ? "/" : "")), fillmode: "overlay", fgcolor: "white", size: 7 },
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
      hovertext: bars.map((bar) => tooltip(chart, [...bar.names.map((name, i) => (i ? "× " : "") + name), bar.text])),
    };
    const layout = {
      height: height * bars.length + 8,
      margin: { l: Math.max(...labels.flat().map(widthOf)) + 12, r: 56, t: 4, b: 4, pad: 4 },
      hovermode: "y",
      xaxis: { fixedrange: true, range: [low - pad, high + pad], showticklabels: false, showgrid: false, zerolinecolor: COLOURS.muted },
      yaxis: { ...side, ticktext: labels.map((lines) => lines.map(literal).join("<br>")) },
      annotations: bars.map((bar, y) => note(bar.text, { x: 1, y, xanchor: "right", xshift: 56, yanchor: "middle" })),
    };
    return { traces: [trace], layout };
  });
}

const note = (text, place) => ({ text: literal(text), xref: "paper", showarrow: false, borderpad: 0, ...place });

/**
 * `strips` are `{title, remark, lines, heat, hover}`, from the top: `lines` are `{values, start, ...style}` on one
 * scale, `heat` colours each step, and `hover` gives the lines of a step's tooltip.
 * `scale` names the colours, `key` titles their bar, and `above` is `{title, values, hover}` for bars on top.
 */
function drawStrips(chart, strips, { scale, key, above }) {
  draw(chart, (width) => {
    const steps = range(strips[0].lines[0].values.length);
    // The y axis counts pixels from the top, so that each strip can have its own units.
    const [titleHeight, stripHeight] = [24, strips.length > 8 ? 42 : strips.length > 3 ? 52 : 84];
    const top = (row) => titleHeight + (row + (above ? 1 : 0)) * (titleHeight + stripHeight);
    const bottom = top(strips.length) - titleHeight;
    const placed = strips.map((strip, row) => placeLines(strip.lines, top(row), stripHeight));
    if (above) placed.push(placeBars(chart, above, top(-1), stripHeight));
    const ticks = placed.flatMap((strip) => strip.ticks);
    const left = Math.max(...ticks.map((tick) => widthOf(tick.text))) + 8;
    const titles = [above, ...strips].flatMap((strip, i) => (strip ? stripTitle(strip, top(i - 1), width - left - 10) : []));
    const limit = largestSize(strips.flatMap((strip) => strip.heat ?? [])) || 1;
    const withGaps = (rows) => rows.flatMap((row) => [row, steps.map(() => null)]).slice(0, -1);
    const heatMap = {
      type: "heatmap",
      x: range(steps.length + 1, -0.5),
      y: strips.flatMap((_, row) => [top(row), top(row) + stripHeight]),
      z: withGaps(strips.map((strip) => strip.heat ?? steps.map(() => 0))),
      text: withGaps(strips.map((strip) => steps.map((step) => tooltip(chart, strip.hover(step))))),
      hoverinfo: "text",
      hoverongaps: false,
      colorscale: SCALES[scale],
      zmin: scale === "signed" ? -limit : 0,
      zmax: limit,
      showscale: Boolean(key),
      colorbar: {
        orientation: "h", yref: "container", y: 0, yanchor: "bottom", ypad: 6, len: Math.min(1, 340 / width), thickness: 9,
        outlinewidth: 0, nticks: 5, tickfont: { size: 11 },
      },
    };
    const traces = [heatMap, ...placed.flatMap((strip) => strip.traces)];
    const margin = { l: left, r: 8, t: 0, b: key ? 100 : 42, autoexpand: false };
    const layout = {
      height: bottom + margin.b,
      margin,
      hovermode: "closest",
      // On a touch screen a drag must scroll the page.
      dragmode: steps.length > 100 && matchMedia("(pointer: fine)").matches ? "zoom" : false,
      xaxis: {
        range: [-0.5, steps.length - 0.5], title: { text: "Step", standoff: 4, font: { size: 12 } }, showgrid: false, zeroline: false,
        ticks: "outside", tickcolor: COLOURS.rule, tickformat: "d", ...(steps.length < 8 ? { dtick: 1 } : {}),
      },
      yaxis: {
        range: [bottom, 0], fixedrange: true, showgrid: false, zeroline: false, tickfont: { size: 11, color: COLOURS.muted },
        tickvals: ticks.map((tick) => tick.y), ticktext: ticks.map((tick) => tick.text),
      },
      annotations: key ? [...titles, note(key, { x: 0.5, y: 0, yref: "paper", yanchor: "top", yshift: -46 })] : titles,
    };
    return { traces, layout };
  });
}

/** A strip's title, and its remark if there is room. */
function stripTitle({ title, remark }, top, room) {
  const place = { y: top - 2, yanchor: "bottom" };
  const notes = [note(fitted(title, room), { ...place, x: 0, xanchor: "left" })];
  if (remark && widthOf(`${title}   ${remark}`) < room) {
    notes.push(note(remark, { ...place, x: 1, xanchor: "right", font: { color: COLOURS.muted } }));
  }
  return notes;
}

/** The traces of one strip's lines, and ticks for their lowest and highest value. */
function placeLines(lines, top, height) {
  const all = lines.flatMap((line) => line.values);
  const [low, high] = [all.reduce((a, b) => Math.min(a, b)), all.reduce((a, b) => Math.max(a, b))];
  const place = (value) => top + height - 7 - (height - 14) * (high > low ? (value - low) / (high - low) : 0.5);
  return {
    ticks: [...new Set([low, high])].map((value) => ({ y: place(value), text: brief(value, digitsApart(low, high)) })),
    traces: lines.map(({ values, start = 0, ...style }) => ({
      type: "scatter",
      mode: values.length > 1 ? "lines" : "markers",
      x: range(values.length, start),
      y: values.map(place),
      line: { color: COLOURS.ink, width: 1.6, ...style },
      hoverinfo: "skip",
    })),
  };
}

function placeBars(chart, { values, hover }, top, height) {
  const [low, high] = [Math.min, Math.max].map((end) => values.reduce((a, b) => end(a, b), 0));
  const place = (value) => top + height - 2 - ((height - 6) * (value - low)) / (high - low || 1);
  const trace = {
    type: "bar",
    x: range(values.length),
    base: place(0),
    y: values.map((value) => place(value) - place(0)),
    width: values.length > 60 ? 1 : 0.9,
    marker: { color: values.map((value) => (value < 0 ? COLOURS.blue : COLOURS.red)), line: { width: 0 } },
    hoverinfo: "text",
    hovertext: values.map((_, step) => tooltip(chart, hover(step))),
  };
  return { ticks: [...new Set([low, high])].map((value) => ({ y: place(value), text: brief(value, 2) })), traces: [trace] };
}
