// The rows of the timeline. Each has a name, a readout at the cursor, a vertical axis and a canvas.
// Canvases are redrawn only when the visible interval or the data changes, not as the cursor moves.

const COLORS = {
  track: "#0072b2",
  band: "#0072b221",
  overlay: "#1c2430",
  text: "#1c2430",
  mutedText: "#5d6877",
  grid: "#e9ecf0",
  boundary: "#b8c0cb",
  landmark: "#00805c",
  gesture: "#009e7324",
  nucleus: "#009e7355",
};
const CANVAS_FONT = "12px system-ui, sans-serif";
const MIN_LANE_RANGE = { mm: 4, Hz: 20, dB: 10 };
const MIN_GESTURE_PIXELS = 6;

const alignToPixel = (x) => Math.round(x * devicePixelRatio) / devicePixelRatio;
const formatNumber = (value, decimals) =>
  Number.isFinite(value) ? value.toFixed(decimals).replace("-", "−") : "–";

function createElement(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Returns the multiples of 1, 2 or 5 times a power of ten from `min` to `max`, at least `minStep`
// apart.
function computeTicks(min, max, minStep) {
  const power = 10 ** Math.floor(Math.log10(minStep));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= minStep);
  const decimals = clamp(-Math.floor(Math.log10(step) + 1e-9), 0, 20);
  const first = Math.ceil(min / step);
  const values = Array.from(
    { length: Math.floor(max / step) - first + 1 },
    (_, index) => (first + index) * step,
  );
  return values.map((value) => ({ value, text: formatNumber(value + 0, decimals) }));
}

// Sizes the backing store of `canvas` for the screen, clears it, and returns a context in CSS
// pixels.
function prepareCanvas(canvas, width, height) {
  const [pixelWidth, pixelHeight] = [width, height].map((size) =>
    Math.round(size * devicePixelRatio),
  );
  if (canvas.width !== pixelWidth || canvas.height !== pixelHeight)
    Object.assign(canvas, { width: pixelWidth, height: pixelHeight });
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return Object.assign(context, { font: CANVAS_FONT, textBaseline: "middle", lineJoin: "round" });
}

function drawVerticalLine(context, x, top, bottom, color, width = 1) {
  context.fillStyle = color;
  context.fillRect(alignToPixel(x - width / 2), top, width, bottom - top);
}

const selectVisible = (intervals, view) =>
  intervals.filter(({ start, end }) => end >= view.start && start <= view.end);

class Row {
  constructor(className, name) {
    this.readout = createElement("span", "readout");
    this.axis = createElement("div", "axis");
    this.canvas = createElement("canvas", "plot");
    const title = Object.assign(createElement("span", "row-name", name), { title: name });
    this.element = createElement(
      "div",
      `row ${className}`,
      createElement("div", "row-header", title, this.readout),
      this.axis,
      this.canvas,
    );
    this.height = 0;
  }

  // `ticks` have a `text` and a `y` in CSS pixels.
  setAxis(ticks) {
    const key = JSON.stringify(ticks);
    if (key === this.axisKey) return;
    this.axisKey = key;
    this.axis.replaceChildren(
      ...ticks.map(({ text, y }) =>
        Object.assign(createElement("span", "", text), { style: `top: ${y}px` }),
      ),
    );
  }

  redraw(view) {
    if (this.height) this.draw(prepareCanvas(this.canvas, view.width, this.height), view);
  }

  showTime() {}

  // Returns the interval that a click at `time` selects, if any.
  findInterval() {}
}

class RulerRow extends Row {
  constructor() {
    super("ruler", "time (s)");
  }

  draw(context, view) {
    for (const { value, text } of computeTicks(
      view.start,
      view.end,
      (50 * view.duration) / view.width,
    )) {
      drawVerticalLine(context, view.toX(value), this.height - 12, this.height, COLORS.boundary);
      context.fillStyle = COLORS.mutedText;
      const x = view.toX(value) + 4;
      if (x + context.measureText(text).width <= view.width)
        context.fillText(text, x, this.height - 10);
    }
  }
}

class SpectrogramRow extends Row {
  constructor(waveform, isStreaming) {
    super("spectrogram", "frequency (kHz)");
    this.spectrogram = new Spectrogram(waveform, isStreaming);
  }

  draw(context, view) {
    const maxKhz = this.spectrogram.maxHz / 1000;
    const ticks = computeTicks(0.06 * maxKhz, 0.94 * maxKhz, (14 * maxKhz) / this.height);
    this.setAxis(ticks.map(({ value, text }) => ({ text, y: this.height * (1 - value / maxKhz) })));
    this.spectrogram.draw(context, view, this.height);
  }
}

// A tier of labels. A point has equal `start` and `end`.
class TierRow extends Row {
  constructor({ name, intervals }, className = "tier") {
    super(className, name);
    this.intervals = intervals;
  }

  findInterval(time) {
    return this.intervals.find(({ start, end }) => start === time || (start <= time && time < end));
  }

  showTime(time, view) {
    const current = this.findInterval(time);
    setText(this.readout, this.describeInterval(current, time));
    if (current === this.current) return;
    this.current = current;
    this.redraw(view);
  }

  describeInterval(interval) {
    return interval?.label ?? "";
  }

  draw(context, view) {
    for (const interval of selectVisible(this.intervals, view)) {
      const [left, right] = [view.toX(interval.start), view.toX(interval.end)];
      const isPoint = interval.start === interval.end;
      if (interval === this.current) {
        context.fillStyle = COLORS.band;
        context.fillRect(left, 0, right - left, this.height);
      }
      for (const x of [left, right]) drawVerticalLine(context, x, 0, this.height, COLORS.boundary);
      if (isPoint) this.drawLabel(context, interval.label, left + 3, Infinity, "left");
      else
        this.drawCenteredLabel(
          context,
          interval.label,
          Math.max(0, left),
          Math.min(view.width, right),
        );
    }
  }

  drawCenteredLabel(context, label, left, right) {
    this.drawLabel(context, label, (left + right) / 2, right - left - 1, "center");
  }

  // A label that would have to be condensed to under 60% of its width is left to the readout.
  drawLabel(context, label, x, maxWidth, textAlign) {
    if (maxWidth < 4 || 0.6 * context.measureText(label).width > maxWidth) return;
    Object.assign(context, { fillStyle: COLORS.text, textAlign });
    context.fillText(label, x, this.height / 2 + 1, Math.min(maxWidth, 1e4));
  }
}

// Gestures as boxes from onset to offset, with the nucleus shaded and the maximum constriction
// marked.
class GestureRow extends TierRow {
  constructor(tier) {
    super(tier, "tier gestures");
  }

  findLandmark(gesture, time) {
    return Object.keys(gesture.landmarks).find(
      (name) => Math.abs(gesture.landmarks[name] - time) < 1e-5,
    );
  }

  // Gestures can overlap, so one that has a landmark at `time` takes precedence.
  findInterval(time) {
    const gestures = this.intervals.filter(({ start, end }) => start <= time && time <= end);
    return gestures.find((gesture) => this.findLandmark(gesture, time)) ?? gestures.at(-1);
  }

  describeInterval(gesture, time) {
    return gesture ? (this.findLandmark(gesture, time)?.replaceAll("_", " ") ?? gesture.label) : "";
  }

  draw(context, view) {
    let previousRight = 0;
    for (const { start, end, label, landmarks } of selectVisible(this.intervals, view)) {
      const spans = [
        [start, end, COLORS.gesture],
        [landmarks.nucleus_onset, landmarks.nucleus_offset, COLORS.nucleus],
      ];
      for (const [from, to, fillStyle] of spans) {
        Object.assign(context, { fillStyle }).fillRect(
          view.toX(from),
          2,
          view.toX(to) - view.toX(from),
          this.height - 4,
        );
      }
      drawVerticalLine(
        context,
        view.toX(landmarks.max_constriction),
        2,
        this.height - 2,
        COLORS.landmark,
        1.5,
      );
      const [left, right] = [
        Math.max(previousRight, view.toX(start)),
        view.toX(landmarks.nucleus_onset ?? end),
      ];
      this.drawCenteredLabel(context, label, left, right);
      previousRight = right;
    }
  }
}

// One channel: the track with its 90% band, the overlay, and gesture landmarks.
class LaneRow extends Row {
  constructor({ channel, unit }, clip, bandDeviations) {
    super("lane", channel);
    Object.assign(this, { channel, unit, clip, bandDeviations, min: Infinity, max: -Infinity });
    this.element.dataset.channel = channel;
    [this.value, this.overlayValue] = ["value", "overlay-value"].map((className) =>
      createElement("span", className),
    );
    this.readout.append(this.value, this.overlayValue, createElement("span", "unit", unit));
    this.gestures = clip.gestureTiers
      .filter((tier) => tier.channels.includes(channel))
      .flatMap((tier) => tier.intervals);
    for (const track of [clip.track, clip.overlay]) if (track) this.extendRange(track, 0);
  }

  // Extends the vertical range to include the frames of `track` from `firstFrame` on, with their
  // band.
  extendRange(track, firstFrame) {
    const [values = [], deviations] = ["values", "deviations"].map((kind) =>
      track.getColumn(this.channel, kind),
    );
    for (let frame = firstFrame; frame < values.length; frame++) {
      const halfWidth = this.bandDeviations * deviations?.[frame] || 0;
      if (values[frame] - halfWidth < this.min) this.min = values[frame] - halfWidth;
      if (values[frame] + halfWidth > this.max) this.max = values[frame] + halfWidth;
    }
  }

  showTime(time) {
    const { track, overlay } = this.clip;
    const decimals = this.unit === "Hz" || this.unit === "dB" ? 1 : 2;
    setText(this.value, formatNumber(track.interpolate(this.channel, time), decimals));
    setText(
      this.overlayValue,
      overlay ? formatNumber(overlay.interpolate(this.channel, time), decimals) : "",
    );
  }

  draw(context, view) {
    const { track, overlay } = this.clip;
    const [min, max] = this.min <= this.max ? [this.min, this.max] : [0, 0];
    const range =
      Math.max(
        (track.getColumn(this.channel, "deviations") ? 1.02 : 1.2) * (max - min),
        MIN_LANE_RANGE[this.unit] ?? 0,
      ) || 1;
    const toY = (value) => this.height * (0.5 - (value - (min + max) / 2) / range);
    const margin = (5 * range) / this.height;
    const [low, high] = [(min + max - range) / 2 + margin, (min + max + range) / 2 - margin];
    const ticks = this.min <= this.max ? this.chooseTicks(low, high, range) : [];
    this.setAxis(ticks.map(({ value, text }) => ({ text, y: toY(value) })));
    context.fillStyle = COLORS.grid;
    for (const { value } of ticks)
      context.fillRect(0, alignToPixel(toY(value) - 0.5), view.width, 1);

    this.drawBand(context, view, toY);
    if (overlay) this.drawCurve(context, view, toY, overlay, COLORS.overlay, 1.1);
    this.drawCurve(context, view, toY, track, COLORS.track, 1.8);
    this.drawLandmarks(context, view, toY);
  }

  // An axis needs two ticks to show its scale. If round values are too sparse, it gets the
  // outermost finer ones.
  chooseTicks(low, high, range) {
    const ticks = computeTicks(low, high, (13 * range) / this.height);
    const fineTicks = computeTicks(low, high, (high - low) / 12);
    return ticks.length >= 2 ? ticks : [fineTicks[0], fineTicks.at(-1)];
  }

  // Returns runs of [x, low, high] between missing samples: one per frame, or the extremes of each
  // pixel column if frames are denser than that. `scale` is the half-width in standard deviations.
  collectRuns(view, track, scale) {
    const [values, deviations] = [
      track.getColumn(this.channel),
      track.getColumn(this.channel, "deviations"),
    ];
    if (!values || (scale && !deviations)) return { runs: [] };
    const [first, end] = [
      Math.max(0, track.findFrame(view.start) - 1),
      Math.min(values.length, track.findFrame(view.end) + 1),
    ];
    const step = Math.max(1, Math.floor((end - first) / view.width));
    const runs = [[]];
    for (let block = first - (first % step); block < end; block += step) {
      let [low, high] = [Infinity, -Infinity];
      for (let frame = block; frame < Math.min(block + step, values.length); frame++) {
        const halfWidth = scale && scale * deviations[frame];
        if (values[frame] - halfWidth < low) low = values[frame] - halfWidth;
        if (values[frame] + halfWidth > high) high = values[frame] + halfWidth;
      }
      if (low <= high) runs.at(-1).push([view.toX(track.getTime(block)), low, high]);
      else if (runs.at(-1).length) runs.push([]);
    }
    return { runs: runs.filter((run) => run.length), isDense: step > 1 };
  }

  drawBand(context, view, toY) {
    const { runs, isDense } = this.collectRuns(view, this.clip.track, this.bandDeviations);
    context.fillStyle = COLORS.band;
    if (isDense) return this.drawColumns(context, runs, toY, 0);
    context.beginPath();
    for (const run of runs) {
      context.moveTo(run[0][0], toY(run[0][1]));
      for (const [x, , high] of run) context.lineTo(x, toY(high));
      for (const [x, low] of run.toReversed()) context.lineTo(x, toY(low));
    }
    context.fill();
  }

  drawCurve(context, view, toY, track, color, lineWidth) {
    const { runs, isDense } = this.collectRuns(view, track, 0);
    Object.assign(context, { strokeStyle: color, fillStyle: color, lineWidth, lineCap: "round" });
    if (isDense) return this.drawColumns(context, runs, toY, lineWidth);
    context.beginPath();
    for (const run of runs) {
      context.moveTo(run[0][0] - 0.01, toY(run[0][1]));
      for (const [x, value] of run) context.lineTo(x, toY(value));
    }
    context.stroke();
    if (runs.reduce((count, run) => count + run.length, 0) > view.width / 12) return;
    for (const [x, value] of runs.flat())
      context.fillRect(x - lineWidth, toY(value) - lineWidth, 2 * lineWidth, 2 * lineWidth);
  }

  // Rectangles are much faster to rasterize than a path that zigzags between the extremes.
  drawColumns(context, runs, toY, lineWidth) {
    for (const run of runs) {
      run.forEach(([x, low, high], index) => {
        const [nextX, nextLow, nextHigh] = run[index + 1] ?? [x + 1, low, high];
        const [top, bottom] = [toY(Math.max(high, nextLow)), toY(Math.min(low, nextHigh))];
        context.fillRect(
          alignToPixel(x),
          top - lineWidth / 2,
          alignToPixel(nextX) - alignToPixel(x),
          bottom - top + lineWidth,
        );
      });
    }
  }

  drawLandmarks(context, view, toY) {
    Object.assign(context, { strokeStyle: COLORS.landmark, lineWidth: 1.4 });
    for (const { start, end, landmarks } of selectVisible(this.gestures, view)) {
      if (view.toX(end) - view.toX(start) < MIN_GESTURE_PIXELS) continue;
      for (const [name, time] of Object.entries(landmarks)) {
        const [x, y] = [view.toX(time), toY(this.clip.track.interpolate(this.channel, time))];
        if (name.endsWith("set")) {
          drawVerticalLine(context, x, y - 5, y + 5, COLORS.landmark, 1.4);
          continue;
        }
        context.fillStyle = name === "max_constriction" ? COLORS.landmark : "white";
        context.beginPath();
        context.arc(x, y, name === "max_constriction" ? 3.4 : 2.4, 0, 2 * Math.PI);
        context.fill();
        context.stroke();
      }
    }
  }
}
