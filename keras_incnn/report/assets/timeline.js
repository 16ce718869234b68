// A log's events over its answers and its deciding sensors. The x axis counts the points of a view.

const LANE_HEIGHT = 22;
const CURVE_HEIGHT = 62;
const DATA_COLOURS = { unfamiliar: "#d4b106", missing: "#8a949e", gap: COLOURS.ink };
const CLASS_COLOURS = [COLOURS.red, COLOURS.blue, COLOURS.green, "#8e5bb5", "#d9730d", "#1aa3b8", "#c2528f", "#7a6a2f"];

function showTimeline({ bars, events, lanes, overview, edges, signal, variables, isProbability }) {
  const chart = byId("log");
  const all = bars.lane.map((lane, i) => ({ lane, first: bars.first[i], last: bars.last[i], label: bars.label[i] }));
  for (const event of events) Object.assign(all[event.position], event);
  const labels = [...new Set(all.filter((event) => event.lane !== "data").map((event) => event.label))];
  const colourOf = ({ lane, label }) => (lane === "data" ? DATA_COLOURS[label] : CLASS_COLOURS[labels.indexOf(label) % CLASS_COLOURS.length]);
  const nameOf = ({ lane, kind, label, verdict }) =>
    lane === "data" ? label : `${kind ?? lane}: ${shortName(label)}${verdict ? ` (${verdict})` : ""}`;
  let chosen;

  function figure(width) {
    const view = chosen?.view ?? overview;
    const points = view.clock.ticks.length;
    const x = (row) => (row - view.first) / view.size - 0.5;
    const span = chosen?.around.map(x) ?? [-0.5, points - 0.5];
    const [from, to] = [Math.floor(span[0] + 0.5), Math.ceil(span[1] + 0.5)];
    const laneY = (lane) => 26 + LANE_HEIGHT * (lanes.indexOf(lane) + 0.5);
    const top = (row) => 50 + LANE_HEIGHT * lanes.length + row * (CURVE_HEIGHT + 24);
    const strips = [signal, ...namesOf(variables)].map((name, row) => {
      // A regressor's true values come last, and share the first strip.
      const curves = [view.curves[row], ...(row ? [] : view.curves.slice(variables.length + 1))];
      const after = row ? measured(variables[row - 1]) : curves[1] ? " (true values in amber)" : "";
      return { name, after, ...placeCurves(curves, from, to, top(row), !row && isProbability) };
    });
    const bottom = top(strips.length) - 24;
    const ticks = [...lanes.map((lane) => ({ y: laneY(lane), text: lane })), ...strips.flatMap((strip) => strip.ticks)];
    const left = Math.max(...ticks.map((tick) => widthOf(tick.text))) + 8;
    const pixel = (span[1] - span[0]) / (width - left);
    const inView = all.filter((event) => x(event.last + 1) > span[0] && x(event.first) < span[1]);
    const ends = (event) => [x(event.first), Math.max(x(event.last + 1), x(event.first) + 2 * pixel)];
    const marks = [...Map.groupBy(inView, colourOf)].map(([color, alike]) => ({
      type: "scatter", mode: "lines", line: { color, width: 14, simplify: false }, hoverinfo: "skip",
      x: alike.flatMap((event) => [...ends(event), null]),
      y: alike.flatMap((event) => [laneY(event.lane), laneY(event.lane), null]),
    }));
    const mistakes = inView.filter((event) => event.mistake).slice(0, 100);
    const crosses = {
      type: "scatter", mode: "text", hoverinfo: "skip", textposition: "middle right", textfont: { color: COLOURS.ink },
      x: mistakes.map((event) => ends(event)[1]), y: mistakes.map((event) => laneY(event.lane)), text: mistakes.map(() => "✗"),
    };
    const time = stepsOf(view);
    if (!view.isTimed) time.title = "Row";
    const axis = timeAxis(time, to - from, width - left);
    if (view.recordings && !chosen) Object.assign(axis, recordingsAxis(view.recordings, pixel), { title: { ...axis.title, text: "Recording" } });
    const rule = (row) => ({ type: "line", x0: x(row), x1: x(row), y0: 26, y1: bottom, line: { color: COLOURS.rule, width: 1 }, layer: "below" });
    const shade = (event) => ({ type: "rect", x0: ends(event)[0], x1: ends(event)[1], y0: 26, y1: bottom, fillcolor: `${colourOf(event)}22`, line: { width: 0 }, layer: "below" });
    const key = [...new Map(inView.map((event) => [event.label, colourOf(event)]))].slice(0, Math.floor(width / 130));
    const legend = key.map(([label, colour]) => `<span style="color:${colour}">■</span> ${literal(fittedName(label, 110))}`).join("   ");
    chart.pointed = ({ clientX, clientY }) => {
      const box = chart.getBoundingClientRect();
      const [at, y] = [span[0] + (clientX - box.left - left) * pixel, clientY - box.top];
      const lane = lanes.find((name) => Math.abs(laneY(name) - y) <= LANE_HEIGHT / 2) ?? "found";
      const distance = (event) => Math.max(ends(event)[0] - at, at - ends(event)[1], 0);
      const near = inView.filter((event) => event.place && event.lane === lane && distance(event) < 8 * pixel);
      return near.toSorted((a, b) => distance(a) - distance(b))[0];
    };
    const layout = {
      height: bottom + 42,
      margin: { l: left, r: 0, t: 0, b: 42, autoexpand: false },
      hovermode: false,
      xaxis: { ...axis, range: span, fixedrange: true },
      yaxis: {
        range: [bottom, 0], fixedrange: true, showgrid: false, zeroline: false, tickfont: { size: 11, color: COLOURS.muted },
        tickvals: ticks.map((tick) => tick.y), ticktext: ticks.map((tick) => tick.text),
      },
      shapes: [...edges.map(rule), ...(chosen ? [shade(chosen)] : [])],
      annotations: [
        { ...note("", { x: 0, xanchor: "left", y: 12 }), text: legend || " " },
        ...strips.flatMap((strip, row) => stripTitle(strip, top(row), width - left)),
      ],
    };
    return { traces: [...marks, crosses, ...strips.flatMap((strip) => strip.traces)], layout };
  }

  function show(event) {
    chosen = event?.place ? event : undefined;
    byId("event").hidden = !chosen;
    if (chosen) {
      const sure = chosen.confidence === null ? "" : ` Mean probability: ${percent(chosen.confidence)}.`;
      byId("event-name").textContent = `${nameOf(chosen)}, ${chosen.place}`;
      byId("event-why").textContent = (chosen.why && `${chosen.why}.`) + sure;
      Object.assign(byId("event-sample"), { hidden: chosen.sample === null }).dataset.sample = chosen.sample;
    }
    draw(chart, figure);
  }

  function pick(event) {
    show(event);
    remember();
  }

  chart.addEventListener("click", (click) => chart.pointed(click) && pick(chart.pointed(click)));
  chart.addEventListener("mousemove", (move) => {
    const event = chart.pointed(move);
    chart.classList.toggle("pointing", Boolean(event));
    chart.title = event ? [nameOf(event), event.place, event.why].join("\n") : "";
  });
  onChoice(byId("whole-log"), "click", show);
  byId("events")?.closest("details").addEventListener("toggle", () => {
    const row = (event) => {
      const onclick = () => {
        pick(event);
        byId("timeline").scrollIntoView();
      };
      const cells = [event.place, event.confidence === null ? "" : percent(event.confidence), event.why];
      const heading = element("th", { scope: "row" }, element("button", { onclick }, nameOf(event)));
      return element("tr", {}, heading, ...cells.map((cell) => element("td", {}, cell)));
    };
    byId("events").tBodies[0].replaceChildren(...all.filter((event) => event.place).map(row));
  });
  addView({ read: () => ({ event: chosen ? String(chosen.position) : "" }), show: (choices) => show(all[choices.event]) });
}

/** Ticks with the name of each point's recording, in the middle of those that there is room for. */
function recordingsAxis(names, pixel) {
  const ticks = [];
  for (const [name, points] of Map.groupBy(names.keys(), (point) => names[point])) {
    const [at, half] = [(points[0] + points.at(-1)) / 2, (widthOf(name) / 2 + 8) * pixel];
    if (at - half > (ticks.at(-1)?.until ?? -Infinity)) ticks.push({ at, name, until: at + half });
  }
  return { tickmode: "array", tickvals: ticks.map((tick) => tick.at), ticktext: ticks.map((tick) => literal(tick.name)), labelalias: {} };
}

/** Each curve is its least values and, where a point stands for several rows, its greatest. */
function placeCurves(curves, from, to, top, isProbability) {
  const seen = curves.flat().flatMap((side) => side.slice(from, to)).filter((value) => value !== null);
  const [low, high] = isProbability ? [0, 1] : [Math.min(...seen), Math.max(...seen)];
  const place = (value) => (value === null ? null : top + CURVE_HEIGHT - 5 - (CURVE_HEIGHT - 10) * (high > low ? (value - low) / (high - low) : 0.5));
  const points = range(Math.min(to, curves[0][0].length) - from, from);
  const traces = curves.map((sides, i) => ({
    type: "scatter", mode: "lines", hoverinfo: "skip", line: { color: i ? COLOURS.amber : COLOURS.ink, width: 1 },
    x: points.flatMap((point) => sides.map(() => point)),
    y: points.flatMap((point) => sides.map((side) => place(side[point]))),
  }));
  const ends = seen.length || isProbability ? [...new Set([low, high])] : [];
  const ticks = ends.map((value) => ({ y: place(value), text: brief(value, digitsApart(low, high)) }));
  return { traces, ticks };
}

if (report.timeline) showTimeline(report.timeline);
