// Series stacked over a heat map.

// Light enough at both ends for a dark line to show on top.
const SCALES = {
  signed: [[0, "#5b9bd5"], [0.5, "#f7f7f7"], [1, "#ea6f54"]],
  evidence: [[0, "#f7f7f7"], [1, "#ea6f54"]],
  change: [[0, "#f7f7f7"], [1, "#f2b84b"]],
  blank: [[0, "#f7f7f7"], [1, "#f7f7f7"]],
};
const REMARK_HEIGHT = 17;

/**
 * `strips` are `{title, name, after, remark, lines, band, heat, hover}`, from the top. The variable's `name` stands between
 * `title` and `after`, and the `remark` has a line of its own. `lines` are `{values, start, ...style}` on one scale, with null
 * for a gap, and `band` is `{low, high, start}`, with null for an open side. `heat` colours each step, and `hover`
 * gives the lines of a step's tooltip.
 * `time` comes from `stepsOf`, `scale` names the colours, and `key` titles their bar.
 * `above` is `{title, values, hover}` for bars on top.
 */
function drawStrips(chart, strips, { time, scale, key, above }) {
  draw(chart, (width) => {
    const tooltip = tooltips(width);
    const steps = range(strips[0].lines[0].values.length);
    // The y axis counts pixels from the top, so that each strip can have its own units.
    const titleHeight = strips.some((strip) => strip.remark) ? 24 + REMARK_HEIGHT : 24;
    const stripHeight = strips.length > 8 ? 42 : strips.length > 3 ? 52 : 84;
    const top = (row) => titleHeight + (row + (above ? 1 : 0)) * (titleHeight + stripHeight);
    const bottom = top(strips.length) - titleHeight;
    const placed = strips.map((strip, row) => placeLines(strip, top(row), stripHeight));
    if (above) placed.push(placeBars(tooltip, above, top(-1), stripHeight));
    const ticks = placed.flatMap((strip) => strip.ticks);
    const left = Math.max(16, ...ticks.map((tick) => widthOf(tick.text))) + 8;
    const titles = [above, ...strips].flatMap((strip, i) => (strip ? stripTitle(strip, top(i - 1), width - left - 10) : []));
    const limit = largestSize(strips.flatMap((strip) => strip.heat ?? [])) || 1;
    const withGaps = (rows) => rows.flatMap((row) => [row, steps.map(() => null)]).slice(0, -1);
    const heatMap = {
      type: "heatmap",
      x: range(steps.length + 1, -0.5),
      y: strips.flatMap((_, row) => [top(row), top(row) + stripHeight]),
      z: withGaps(strips.map((strip) => strip.heat ?? steps.map(() => 0))),
      text: withGaps(strips.map((strip) => steps.map((step) => tooltip(strip.hover(step))))),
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
      xaxis: timeAxis(time, steps.length, width - left),
      yaxis: {
        range: [bottom, 0], fixedrange: true, showgrid: false, zeroline: false, tickfont: { size: 11, color: COLOURS.muted },
        tickvals: ticks.map((tick) => tick.y), ticktext: ticks.map((tick) => tick.text),
      },
      annotations: key ? [...titles, note(key, { x: 0.5, y: 0, yref: "paper", yanchor: "top", yshift: -46 })] : titles,
    };
    return { traces, layout };
  });
}

/** The axis counts steps, which a log's times need not space evenly, and its ticks are renamed to their times. */
function timeAxis({ title, ticks }, steps, pixels) {
  const nticks = Math.max(2, Math.floor(pixels / (widthOf(ticks?.at(-1) ?? "000") + 36)));
  return {
    range: [-0.5, steps - 0.5], title: { text: title, standoff: 4, font: { size: 12 } }, showgrid: false, zeroline: false,
    ticks: "outside", tickcolor: COLOURS.rule, tickformat: "d", tickangle: 0, ticklabeloverflow: "hide past div",
    labelalias: { ...ticks?.map(literal) }, ...(steps <= nticks ? { dtick: 1 } : { nticks }),
  };
}

function stripTitle({ title = "", name = "", after = "", remark }, top, room) {
  const place = { x: 0, xanchor: "left", y: top - 2, yanchor: "bottom" };
  const heading = note(title + fittedName(name, room - widthOf(title + after)) + after, { ...place, yshift: remark ? REMARK_HEIGHT : 0 });
  return remark ? [heading, note(remark, { ...place, font: { size: 12, color: COLOURS.muted } })] : [heading];
}

/** The traces of one strip's band and lines, and ticks for their lowest and highest value. */
function placeLines({ lines, band }, top, height) {
  const all = [...lines.map((line) => line.values), band?.low ?? [], band?.high ?? []].flat().filter((value) => value !== null);
  const [low, high] = [Math.min, Math.max].map((end) => all.reduce((a, b) => end(a, b), all[0]));
  const place = (value) => top + height - 7 - (height - 14) * (high > low ? (value - low) / (high - low) : 0.5);
  const traces = lines.map(({ values, start = 0, ...style }) => {
    // A value between two gaps is part of no line, so it gets a dot.
    const alone = values.map((_, i) => (values[i - 1] ?? values[i + 1] ?? null) === null);
    return {
      type: "scatter",
      mode: alone.includes(true) ? "lines+markers" : "lines",
      x: range(values.length, start),
      y: values.map((value) => (value === null ? null : place(value))),
      line: { color: COLOURS.ink, width: 1.6, ...style },
      marker: { size: alone.map((isAlone) => (isAlone ? 4 : 0)), opacity: 1, line: { width: 0 } },
      hoverinfo: "skip",
    };
  });
  if (band) {
    const x = range(band.low.length, band.start).flatMap((step) => [step - 0.5, step + 0.5]);
    const side = (values, edge) => values.flatMap((value) => Array(2).fill(value === null ? edge : place(value)));
    const outline = { x: [...x, ...x.toReversed()], y: [...side(band.low, top + height), ...side(band.high, top).reverse()] };
    traces.unshift({ type: "scatter", mode: "none", fill: "toself", fillcolor: `${COLOURS.green}2b`, hoverinfo: "skip", ...outline });
  }
  const ends = all.length ? [...new Set([low, high])] : [];
  return { ticks: ends.map((value) => ({ y: place(value), text: brief(value, digitsApart(low, high)) })), traces };
}

function placeBars(tooltip, { values, hover }, top, height) {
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
    hovertext: values.map((_, step) => tooltip(hover(step))),
  };
  return { ticks: [...new Set([low, high])].map((value) => ({ y: place(value), text: brief(value, 2) })), traces: [trace] };
}
