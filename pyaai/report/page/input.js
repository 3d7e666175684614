// Mouse, touch and keyboard input of a viewer.

const DRAG_THRESHOLD_PIXELS = 4;
const ZOOM_STEP = 2;
// Dragging past the edge scrolls by this many pixels a second for each pixel beyond it, up to a
// limit.
const EDGE_SCROLL_GAIN = 6;
const MAX_EDGE_SCROLL_PIXELS = 100;

// A mouse drag selects. A touch drag scrolls, except on the ruler, where it selects; two fingers
// zoom.
class PointerInput {
  constructor(viewer) {
    Object.assign(this, { viewer, timeline: viewer.timeline, pointers: new Map(), drag: null });
    const { rowsElement, overviewElement, element } = this.timeline;
    rowsElement.addEventListener("pointerdown", (event) => this.handlePointerDown(event));
    rowsElement.addEventListener("pointermove", (event) => this.handlePointerMove(event));
    for (const name of ["pointerup", "pointercancel"])
      rowsElement.addEventListener(name, (event) => this.handlePointerEnd(event));
    for (const name of ["pointerdown", "pointermove"])
      overviewElement.addEventListener(name, (event) => this.handleOverviewPointer(event));
    element.addEventListener("wheel", (event) => this.handleWheel(event), { passive: false });
  }

  getPlotX(event) {
    return event.clientX - this.timeline.plotAreaElement.getBoundingClientRect().left;
  }

  handlePointerDown(event) {
    if (event.button !== 0 || !event.target.matches(".plot") || this.viewer.clip.isStreaming)
      return;
    this.timeline.rowsElement.setPointerCapture(event.pointerId);
    const x = this.getPlotX(event);
    this.pointers.set(event.pointerId, x);
    const row = this.timeline.rows.find(({ canvas }) => canvas === event.target);
    const scrolls =
      this.pointers.size > 1 || (event.pointerType === "touch" && !(row instanceof RulerRow));
    const anchorTime = event.shiftKey ? this.viewer.anchorTime : this.timeline.view.toTime(x);
    this.drag = {
      row,
      scrolls,
      anchorTime,
      x,
      startX: x,
      hasMoved: this.pointers.size > 1 || event.shiftKey,
    };
    if (event.shiftKey) this.updateSelection();
  }

  handlePointerMove(event) {
    if (!this.pointers.has(event.pointerId)) return;
    const previous = [...this.pointers.values()];
    this.drag.x = this.getPlotX(event);
    this.pointers.set(event.pointerId, this.drag.x);
    this.drag.hasMoved ||= Math.abs(this.drag.x - this.drag.startX) > DRAG_THRESHOLD_PIXELS;
    if (!this.drag.hasMoved) return;
    if (this.drag.scrolls) return this.scrollAndZoom(previous, [...this.pointers.values()]);
    this.updateSelection();
    this.drag.edgeScrollRequest ??= requestAnimationFrame((now) => this.scrollAtEdge(now, now));
  }

  handlePointerEnd(event) {
    if (!this.pointers.delete(event.pointerId) || this.pointers.size) return;
    const { row, hasMoved, anchorTime, edgeScrollRequest } = this.drag;
    cancelAnimationFrame(edgeScrollRequest);
    this.drag = null;
    if (hasMoved || event.type === "pointercancel") return;
    const interval = row.findInterval(anchorTime);
    if (interval) this.viewer.select(interval.end, interval.start);
    else this.viewer.seek(this.viewer.clip.track.snapToFrame(anchorTime));
  }

  updateSelection() {
    const { view } = this.timeline;
    this.viewer.playback.pause();
    this.viewer.select(this.drag.anchorTime, view.toTime(clamp(this.drag.x, 0, view.width)));
  }

  scrollAtEdge(previousMs, nowMs) {
    if (!this.drag || this.drag.scrolls) return;
    const { view } = this.timeline;
    const overshoot = clamp(
      this.drag.x - clamp(this.drag.x, 0, view.width),
      -MAX_EDGE_SCROLL_PIXELS,
      MAX_EDGE_SCROLL_PIXELS,
    );
    if (overshoot) {
      this.timeline.setView(
        view.toTime((EDGE_SCROLL_GAIN * overshoot * Math.min(nowMs - previousMs, 100)) / 1000),
      );
      this.updateSelection();
    }
    this.drag.edgeScrollRequest = requestAnimationFrame((next) => this.scrollAtEdge(nowMs, next));
  }

  // Keeps the times under the fingers, whose x moved from `previous` to `current`. The cursor keeps
  // its position on the screen, so the mouth moves as the tracks pass under it.
  scrollAndZoom(previous, current) {
    const { viewer, timeline } = this;
    const getCenter = (xs) => (xs[0] + xs.at(-1)) / 2;
    const getSpread = (xs) => Math.max(30, Math.abs(xs[0] - xs.at(-1)));
    timeline.zoom(
      getSpread(current) / getSpread(previous),
      timeline.view.toTime(getCenter(previous)),
    );
    const previousStart = timeline.view.start;
    timeline.setView(timeline.view.toTime(getCenter(previous) - getCenter(current)));
    if (current.length > 1 || viewer.selection) return;
    viewer.playback.pause();
    viewer.seek(
      clamp(
        viewer.time + timeline.view.start - previousStart,
        timeline.view.start,
        timeline.view.end,
      ),
    );
  }

  handleOverviewPointer(event) {
    const { overviewElement, clip, view } = this.timeline;
    if (clip.isStreaming) return;
    if (event.type === "pointerdown") overviewElement.setPointerCapture(event.pointerId);
    if (!overviewElement.hasPointerCapture(event.pointerId)) return;
    const time = new View(clip.start, clip.end - clip.start, view.width).toTime(
      this.getPlotX(event),
    );
    this.timeline.setView(time - view.duration / 2);
    this.viewer.seek(time);
  }

  // Browsers report a pinch on a trackpad as a wheel event with the Ctrl key.
  handleWheel(event) {
    const { view, clip } = this.timeline;
    const pixelsPerUnit = event.deltaMode ? 20 : 1;
    if (clip.isStreaming) return;
    if (event.ctrlKey || event.metaKey) {
      this.timeline.zoom(
        Math.exp(clamp(-0.01 * pixelsPerUnit * event.deltaY, -0.4, 0.4)),
        view.toTime(this.getPlotX(event)),
      );
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.timeline.setView(view.toTime(pixelsPerUnit * (event.deltaX || event.deltaY)));
    } else {
      return;
    }
    event.preventDefault();
  }
}

const KEY_ACTIONS = {
  " ": (viewer) => viewer.togglePlayback(),
  ArrowLeft: (viewer, event) => viewer.stepFrame(-1, event.shiftKey),
  ArrowRight: (viewer, event) => viewer.stepFrame(1, event.shiftKey),
  ",": (viewer) => viewer.stepBoundary(-1),
  ".": (viewer) => viewer.stepBoundary(1),
  Home: (viewer) => viewer.seek(viewer.clip.start),
  End: (viewer) => viewer.seek(viewer.clip.end),
  "+": (viewer) => viewer.zoom(ZOOM_STEP),
  "=": (viewer) => viewer.zoom(ZOOM_STEP),
  "-": (viewer) => viewer.zoom(1 / ZOOM_STEP),
  a: (viewer) => viewer.zoomToInterval(viewer.clip),
  s: (viewer) => viewer.zoomToInterval(viewer.selection),
  r: (viewer) => viewer.repeatInput.click(),
  Escape: (viewer) => viewer.seek(viewer.time),
};

// Keys control the viewer that has the focus, or the only viewer of a page. Each button of the
// toolbar names the key whose action it performs.
function bindKeys(viewer) {
  const isOnlyViewer = document.querySelectorAll(".viewer").length === 1;
  (isOnlyViewer ? document : viewer.element).addEventListener("keydown", (event) => {
    const action = KEY_ACTIONS[event.key] ?? KEY_ACTIONS[event.key.toLowerCase()];
    const isForControl = event.target.matches(
      event.key === " " ? "button, input, summary" : "input[type=number]",
    );
    if (
      !action ||
      isForControl ||
      event.ctrlKey ||
      event.metaKey ||
      event.altKey ||
      viewer.clip.isStreaming
    )
      return;
    event.preventDefault();
    action(viewer, event);
  });
  for (const button of viewer.element.querySelectorAll("button[data-key]")) {
    button.addEventListener("click", (event) => KEY_ACTIONS[button.dataset.key](viewer, event));
  }
  // After a mouse click on a control, Space must play the audio and not press that control again.
  viewer.element.addEventListener("click", (event) => {
    if (event.detail && !event.target.closest("select, input[type=number]")) {
      setTimeout(() => viewer.element.focus({ preventScroll: true }));
    }
  });
}
