// Draws the run. Its text enters the page only as text nodes, and long lists are built a page at a time.
"use strict";

const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
const PAGE = 100;
const TONES = {
  "FAILED TO BUILD": "red", FAILED: "red", TIMEOUT: "amber", "NO STATUS": "grey", FLAKY: "violet",
  PASSED: "green", SKIPPED: "grey", BUILD: "blue", CACHED: "blue", ALL: "text",
};

function make(kind, ...children) {
  const [tag, className] = kind.split(".");
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function toned(element, verdict) {
  element.style.setProperty("--tone", `var(--${TONES[verdict.toUpperCase()]})`);
  return element;
}

const badge = (verdict) => toned(make("span.badge", verdict.toUpperCase()), verdict);
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const shortName = (label) => label.replace(/^[@/]\S*[:/]/, "");
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds), minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes} min ${whole % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function paged(parent, items, draw, size = PAGE, from = 0) {
  parent.append(...items.slice(from, from + size).map((item, index) => draw(item, from + index)));
  const left = items.length - from - size;
  if (left > 0) {
    const more = parent.appendChild(make("button.more", `Show more (${number(left)} left)`));
    more.onclick = () => { more.remove(); paged(parent, items, draw, PAGE, from + size); };
  }
  return parent;
}

function folded(kind, summary, fill, open = false) {
  const details = make(kind, summary);
  details.ontoggle = () => { if (details.children.length === 1) details.append(fill()); };
  if (open) { details.open = true; details.ontoggle(); }
  return details;
}

// The list of tests

const groups = new Map([["ALL", run.tests]]);
for (const test of run.tests) (groups.get(test.verdict) ?? groups.set(test.verdict, []).get(test.verdict)).push(test);
const verdicts = [...groups.keys()].slice(1);
const cached = run.tests.filter((test) => test.cached);
if (cached.length) groups.set("CACHED", cached);
let chosen = "ALL";

function drawFailure(failure, index) {
  const place = failure.file && make("code.dim", failure.line ? `${failure.file}:${failure.line}` : failure.file);
  const traceback = failure.traceback &&
    folded("details", make("summary", "Traceback"), () => make("pre", failure.traceback), !index && failure.status === "failed");
  const heading = make("div.case", make("b.name", failure.name), place);
  return toned(make("div.failure", heading, make("p", failure.message), traceback), failure.status);
}

function drawAttempt(test, [title, verdict, seconds, problem, log, output]) {
  const which = title.slice(test.label.length).trim();
  const summary = make("summary", `Log ${which} · ${verdict.toLowerCase()} in ${duration(seconds)}`, problem && ` · ${problem}`);
  const fill = () => make("div", make("code.dim", log), output && make("pre", output));
  return folded("details", summary, fill, Boolean(output) && !test.failures.length);
}

function drawCase([name, status, seconds, message]) {
  return make("div.case", badge(status), make("span.name", name), make("small", message), make("span.time", duration(seconds)));
}

function drawBody(test, words) {
  const body = make("div.body", test.reason && make("pre", test.reason));
  paged(body, test.failures, drawFailure, 10);
  paged(body, test.attempts, (attempt) => drawAttempt(test, attempt), 10);
  const wanted = words.filter((word) => !test.label.toLowerCase().includes(word));
  const cases = test.cases.filter(([name]) => wanted.every((word) => name.toLowerCase().includes(word)));
  if (cases.length) {
    const quiet = test.caseCount - test.failures.length;
    const title = `${cases.length < quiet ? `${number(cases.length)} of ` : ""}${counted(quiet, "case")} that did not fail`;
    body.append(folded("details", make("summary", title), () => paged(make("div"), cases, drawCase), wanted.length > 0));
  }
  return body;
}

function drawTest(test, words, open) {
  const failed = test.failures.filter((failure) => failure.status === "failed").length;
  const cases = test.caseCount && `${failed ? `${number(failed)} failed of ` : ""}${counted(test.caseCount, "case")}`;
  const summary = make(
    "summary", badge(test.verdict), make("span.name", test.label),
    make("small", [test.cached && "cached", cases].filter(Boolean).join(" · ")),
    make("span.time", test.attempts.length && duration(test.seconds)),
  );
  return folded("details.test", summary, () => drawBody(test, words), open);
}

function searchText(test) {
  return test.searchText ??= [
    test.label, test.reason, ...test.failures.flatMap((f) => [f.name, f.message]), ...test.cases.map(([name]) => name),
  ].join("\n").toLowerCase();
}

function drawList(only) {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = groups.get(chosen).filter((test) => only ? test.label === only : words.every((word) => searchText(test).includes(word)));
  const opens = (test, index) => found.length === 1 || (!index && !["PASSED", "SKIPPED"].includes(test.verdict));
  byId("rows").replaceChildren(...found.length ? [] : [make("p.empty", run.tests.length ? "No test matches." : "No test ran.")]);
  paged(byId("rows"), found, (test, index) => drawTest(test, words, opens(test, index)));
  for (const button of byId("filters").children) button.setAttribute("aria-pressed", button.value === chosen);
}

function reveal(label) {
  chosen = "ALL";
  byId("search").value = label;
  drawList(label);
  byId("tests").scrollIntoView({ block: "nearest" });
}

function drawTools() {
  for (const [name, tests] of groups) {
    const button = toned(make("button", name[0] + name.slice(1).toLowerCase(), " ", make("b", number(tests.length))), name);
    button.value = name;
    button.onclick = () => { chosen = name; drawList(); };
    byId("filters").append(button);
  }
  byId("search").oninput = () => drawList();
  document.onkeydown = (event) => {
    if (event.key === "/" && event.target !== byId("search")) { event.preventDefault(); byId("search").focus(); }
  };
}

// The overview

function drawOverview() {
  document.title = `${run.outcome} · ${run.command}`;
  toned(byId("mark"), run.exitCode ? "FAILED" : "PASSED").append(run.exitCode ? "✕" : "✓");
  byId("outcome").append(run.outcome);
  byId("command").append(run.command);
  byId("started").append(new Date(run.started * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }));
  for (const verdict of verdicts) byId("bar").appendChild(toned(make("i"), verdict)).style.flex = groups.get(verdict).length;
  const statuses = run.tests.flatMap((test) => test.failures.map((failure) => failure.status));
  const cases = (status) => `${number(statuses.filter((each) => each === status).length)} ${status}`;
  const passed = sum(["PASSED", "FLAKY"], (verdict) => groups.get(verdict)?.length ?? 0);
  const spent = sum(run.tests, (test) => sum(test.attempts, (attempt) => attempt[2])) - run.saved;
  for (const [title, figure, note] of [
    ["Tests passed", `${number(passed)} of ${number(run.tests.length)}`, `exit code ${run.exitCode}`],
    ["Cases", number(sum(run.tests, (test) => test.caseCount)), `${cases("failed")}, ${cases("flaky")}`],
    ["Elapsed", duration(run.seconds), `${duration(Math.max(spent, 0))} of testing`],
    ["Saved by the cache", duration(run.saved), `${counted(cached.length, "test")} not run again`],
  ]) byId("figures").append(make("div", make("dt", title), make("dd", figure, make("small", note))));
  paged(byId("errors"), run.errors, (error) => make("pre", error), 5).hidden = !run.errors.length;
}

function drawRank(test, figure, part) {
  const bar = toned(make("i"), test.cached ? "CACHED" : test.verdict);
  bar.style.setProperty("--part", `${100 * part}%`);
  const where = make("span.dim", test.label.split(":")[0]);
  const button = make("button.rank", make("span.name", shortName(test.label), " ", where), make("span.time", figure), bar);
  button.title = test.label;
  button.onclick = () => reveal(test.label);
  return button;
}

function drawRankings() {
  const slowest = run.tests.filter((test) => test.seconds).sort((a, b) => b.seconds - a.seconds);
  const drawSlow = (test) => drawRank(test, duration(test.seconds), test.seconds / slowest[0].seconds);
  paged(byId("slowest"), slowest.slice(0, 8), drawSlow).hidden = !slowest.length;
  const drawFlaky = (test) => {
    const failed = test.attempts.filter(([, verdict]) => verdict !== "PASSED").length;
    return drawRank(test, `${failed} of ${test.attempts.length} failed`, failed / test.attempts.length);
  };
  paged(byId("flaky"), groups.get("FLAKY") ?? [], drawFlaky, 8).hidden = !groups.has("FLAKY");
}

// The timeline

function drawTimeline() {
  const canvas = document.querySelector("canvas"), pen = canvas.getContext("2d"), tip = byId("tip");
  const LEFT = 84, TOP = 20, row = Math.max(3, Math.min(26, Math.floor(312 / run.lanes.length)));
  let from = 0, to = run.seconds, dragged = null, pendingClick;
  const xOf = (time) => LEFT + (time - from) / (to - from) * (canvas.clientWidth - LEFT);
  const timeAt = (x) => from + Math.max(x - LEFT, 0) / (canvas.clientWidth - LEFT) * (to - from);
  const spanAt = ({ offsetX: x, offsetY: y }) =>
    run.lanes[Math.floor((y - TOP) / row)]?.[1].find(([start, end]) => x >= LEFT && xOf(start) - 1 <= x && x <= xOf(end) + 1);

  function paint() {
    const height = TOP + row * run.lanes.length, style = getComputedStyle(canvas);
    canvas.style.height = `${height}px`;
    const width = canvas.clientWidth, colours = {};
    const colour = (name) => colours[name] ??= style.getPropertyValue(`--${name}`);
    const box = (name, ...place) => { pen.fillStyle = colour(name); pen.fillRect(...place); };
    const write = (name, ...text) => { pen.fillStyle = colour(name); pen.fillText(...text); };
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: `11px ${colour("mono")}`, textBaseline: "middle" });
    const rough = (to - from) * 90 / Math.max(width - LEFT, 90), power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    for (let tick = Math.ceil(from / step); xOf(tick * step) < width - 40; tick++) {
      box("line", Math.round(xOf(tick * step)), 0, 1, height);
      write("dim", `${+(tick * step).toFixed(4)} s`, xOf(tick * step) + 5, 7);
    }
    const letter = pen.measureText("m").width, gap = Math.ceil(row / 8);
    run.lanes.forEach(([name, spans], index) => {
      const y = TOP + index * row, middle = y + (row - gap) / 2 + 1;
      if (index % Math.ceil(12 / row) === 0) write("dim", name, 0, middle, LEFT - 6);
      // Failures go on top, since among thousands of jobs many share a pixel.
      for (const passing of [true, false]) for (const [start, end, title, kind] of spans) {
        if ((kind === "PASSED") !== passing || end < from || start > to) continue;
        const x = Math.max(xOf(start), LEFT), length = Math.max(Math.min(xOf(end), width) - x - 1, 1.5);
        pen.fillStyle = colour(TONES[kind]);
        pen.beginPath();
        pen.roundRect(x, y, length, row - gap, length > 8 ? 4 : 0);
        pen.fill();
        const room = Math.floor((length - 10) / letter), text = shortName(title);
        if (row > 14 && room > 3) write("card", text.length > room ? `${text.slice(0, room - 1)}…` : text, x + 6, middle);
      }
    });
  }

  canvas.onpointerdown = (event) => { dragged = event.offsetX; canvas.setPointerCapture(event.pointerId); };
  canvas.onpointermove = (event) => {
    const span = dragged === null && spanAt(event);
    tip.hidden = !span;
    if (span) {
      tip.textContent = `${span[2]}\n${span[3].toLowerCase()} · ${duration(span[1] - span[0])}`;
      tip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - 440), 0)}px`;
      tip.style.top = `${event.clientY + 16}px`;
    } else if (dragged !== null) {
      paint();
      pen.fillStyle = "#6aa2fb44";
      pen.fillRect(dragged, 0, event.offsetX - dragged, canvas.clientHeight);
    }
  };
  canvas.onpointerup = (event) => {
    if (dragged === null) return;
    const ends = [dragged, event.offsetX].map(timeAt).sort((a, b) => a - b), label = spanAt(event)?.[4];
    clearTimeout(pendingClick);
    if (Math.abs(event.offsetX - dragged) > 4) {
      if (ends[1] - ends[0] > 0.002) [from, to] = ends;
    } else if (label) {
      pendingClick = setTimeout(reveal, 300, label); // It may yet prove half of a double click.
    }
    dragged = null;
    paint();
  };
  canvas.onpointerleave = canvas.onpointercancel = () => { tip.hidden = true; dragged = null; };
  canvas.ondblclick = () => { clearTimeout(pendingClick); [from, to] = [0, run.seconds]; paint(); };
  matchMedia("(prefers-color-scheme: dark)").onchange = onresize = paint;
  paint();
}

drawOverview();
drawTools();
drawList();
drawRankings();
byId("timeline").hidden = !run.lanes.length;
if (run.lanes.length) drawTimeline();
