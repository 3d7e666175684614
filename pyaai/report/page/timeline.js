// The timeline: the visible interval, the rows drawn in it, and the overview of the whole clip.

const MIN_VIEW_SECONDS = 0.05;
const DEFAULT_PIXELS_PER_SECOND = 180;
const MIN_DEFAULT_VIEW_SECONDS = 2;
// A clip opens whole if it is at most this many times as long as the default view.
const MAX_WHOLE_VIEW_RATIO = 1.7;

// The mapping between time in s and x in CSS pixels.
class View {
  constructor(start, duration, width) {
    Object.assign(this, { start, duration, width, end: start + duration });
  }

  toX(time) {
    return ((time - this.start) / this.duration) * this.width;
  }

  toTime(x) {
    return this.start + (x / this.width) * this.duration;
  }
}

class Timeline {
  constructor(element, settings) {
    Object.assign(this, {
      element,
      settings,
      rows: [],
      hiddenChannels: new Set(),
      time: 0,
      selection: null,
    });
    this.rowsElement = element.querySelector(".rows");
    this.plotAreaElement = element.querySelector(".plot-area");
    this.cursorElement = element.querySelector(".cursor");
    this.selectionElement = element.querySelector(".selection");
    this.overviewElement = element.querySelector(".overview");
    this.overviewWindowElement = element.querySelector(".overview-window");
    new ResizeObserver(() => this.clip && this.resize()).observe(this.rowsElement);
  }

  setClip(clip) {
    this.clip = clip;
    this.lanes = this.settings.lanes.map(
      (lane) => new LaneRow(lane, clip, this.settings.bandDeviations),
    );
    this.rows = [
      new RulerRow(),
      ...(clip.waveform ? [new SpectrogramRow(clip.waveform, clip.isStreaming)] : []),
      ...clip.tiers.map((tier) => new TierRow(tier)),
      ...clip.gestureTiers.map((tier) => new GestureRow(tier)),
      ...this.lanes,
    ];
    this.rowsElement.replaceChildren(...this.rows.map((row) => row.element));
    this.applyChannelVisibility();
    const width = this.plotAreaElement.clientWidth || 1;
    const defaultDuration = Math.max(MIN_DEFAULT_VIEW_SECONDS, width / DEFAULT_PIXELS_PER_SECOND);
    const showsWhole =
      !clip.isStreaming && clip.end - clip.start <= MAX_WHOLE_VIEW_RATIO * defaultDuration;
    this.view = new View(clip.start, showsWhole ? clip.end - clip.start : defaultDuration, width);
    this.resize();
  }

  setChannelVisible(channel, isVisible) {
    this.hiddenChannels[isVisible ? "delete" : "add"](channel);
    this.applyChannelVisibility();
    this.resize();
  }

  applyChannelVisibility() {
    for (const lane of this.lanes) lane.element.hidden = this.hiddenChannels.has(lane.channel);
    this.element.style.setProperty(
      "--lane-count",
      Math.max(1, this.lanes.length - this.hiddenChannels.size),
    );
  }

  resize() {
    for (const row of this.rows) row.height = row.canvas.clientHeight;
    this.view = new View(
      this.view.start,
      this.view.duration,
      this.plotAreaElement.clientWidth || 1,
    );
    this.drawOverview();
    this.redraw();
  }

  // Shows `duration` s from `start`, limited to the clip unless that is still growing.
  setView(start, duration = this.view.duration) {
    if (!this.clip.isStreaming) {
      duration = Math.min(Math.max(duration, MIN_VIEW_SECONDS), this.clip.end - this.clip.start);
      start = clamp(start, this.clip.start, this.clip.end - duration);
    }
    if (start === this.view.start && duration === this.view.duration) return;
    this.view = new View(start, duration, this.view.width);
    this.requestRedraw();
  }

  // Magnifies by `factor`, keeping `anchorTime` at the same position on the screen.
  zoom(factor, anchorTime) {
    const duration = Math.max(MIN_VIEW_SECONDS, this.view.duration / factor);
    this.setView(
      anchorTime - ((anchorTime - this.view.start) * duration) / this.view.duration,
      duration,
    );
  }

  isVisible(time) {
    return this.view.start <= time && time <= this.view.end + 1e-9;
  }

  // If `time` is not visible, scrolls it to `fraction` of the width.
  scrollToTime(time, fraction) {
    if (!this.isVisible(time)) this.setView(time - fraction * this.view.duration);
  }

  requestRedraw() {
    this.redrawRequest ??= requestAnimationFrame(() => this.redraw());
  }

  redraw() {
    cancelAnimationFrame(this.redrawRequest);
    this.redrawRequest = null;
    for (const row of this.rows) row.redraw(this.view);
    const whole = new View(this.clip.start, this.clip.end - this.clip.start, 100);
    const left = whole.toX(this.view.start);
    this.overviewWindowElement.style.left = `${left}%`;
    this.overviewWindowElement.style.width = `${whole.toX(this.view.end) - left}%`;
    this.overviewWindowElement.hidden = Boolean(this.clip.isStreaming);
    this.showCursor(this.time, this.selection);
  }

  showCursor(time, selection) {
    Object.assign(this, { time, selection });
    const { view } = this;
    this.cursorElement.hidden = !this.isVisible(time);
    this.cursorElement.style.transform = `translateX(${view.toX(time)}px)`;
    this.selectionElement.hidden = !selection;
    if (selection) {
      const [left, right] = [selection.start, selection.end].map((edge) =>
        clamp(view.toX(edge), -2, view.width + 2),
      );
      Object.assign(this.selectionElement.style, { left: `${left}px`, width: `${right - left}px` });
    }
    for (const row of this.rows) row.showTime(time, view);
  }

  // Draws the amplitude envelope of the whole clip.
  drawOverview() {
    const { waveform, start, end, isStreaming } = this.clip;
    const canvas = this.overviewElement.querySelector("canvas");
    const [whole, height] = [new View(start, end - start, this.view.width), canvas.clientHeight];
    const context = prepareCanvas(canvas, whole.width, height);
    if (!waveform || isStreaming) return;
    const { samples } = waveform;
    const peaks = Array.from({ length: whole.width }, (_, x) => {
      const [first, last] = [x, x + 1].map((edge) =>
        clamp(waveform.findSample(whole.toTime(edge)), 0, samples.length),
      );
      const stride = Math.ceil((last - first) / 512);
      let peak = 0;
      for (let index = first; index < last; index += stride)
        peak = Math.max(peak, Math.abs(samples[index]));
      return peak;
    });
    const scale = (0.45 * height) / Math.max(1, ...peaks);
    context.fillStyle = "#8d97a5";
    peaks.forEach((peak, x) =>
      context.fillRect(x, height / 2 - scale * peak - 0.25, 1, 2 * scale * peak + 0.5),
    );
  }
}
