// Connects the timeline, the mouth, playback and the controls of one viewer.
//
// A clip has `start` and `end` in s, a `track`, and lists of `tiers` and `gestureTiers`. It may
// have an `overlay` track and a `waveform`. `isStreaming` is true while it is still growing.

class Viewer {
  // `settings` is the result of serialize_settings in viewer.py.
  constructor(element, settings) {
    Object.assign(this, { element, time: 0, anchorTime: 0, selection: null });
    const find = (selector) => element.querySelector(selector);
    [this.speedInput, this.repeatInput] = [find(".speed"), find(".repeat")];
    [this.timeOutput, this.selectionOutput] = [find(".time"), find(".selection-times")];
    [this.transport, this.zoomToSelectionButton] = [find(".transport"), find("[data-key=s]")];
    this.timeline = new Timeline(find(".timeline"), settings);
    this.mouth =
      settings.anatomy && new Mouth(find(".mouth"), settings.anatomy, settings.bandDeviations);
    this.playback = new Playback(
      find("audio"),
      (time) => this.followPlayback(time),
      (isPlaying) => find(".play").setAttribute("aria-pressed", isPlaying),
    );
    this.pointerInput = new PointerInput(this);
    bindKeys(this);
    element.addEventListener("change", () => this.applyControls());
    // After Back, a browser restores the controls' values without a change event.
    addEventListener("pageshow", () => setTimeout(() => this.applyControls()));
  }

  applyControls() {
    this.playback.setOptions(Number(this.speedInput.value), this.repeatInput.checked);
    for (const { value, checked } of this.element.querySelectorAll(".channel-list input")) {
      if (checked === this.timeline.hiddenChannels.has(value))
        this.timeline.setChannelVisible(value, checked);
    }
  }

  setClip(clip) {
    this.playback.pause();
    Object.assign(this, { clip, selection: null, anchorTime: clip.start });
    this.transport.disabled = Boolean(clip.isStreaming);
    if (!clip.isStreaming) this.playback.setClip(clip);
    this.timeline.setClip(clip);
    this.showTime(clip.start);
  }

  showTime(time) {
    const { selection } = this;
    this.time = time;
    this.timeline.showCursor(time, selection);
    this.mouth?.draw(this.clip, time);
    setText(this.timeOutput, `${formatNumber(time, 3)} s`);
    const describeSelection = ({ start, end }) =>
      `${start.toFixed(3)}–${end.toFixed(3)} s (${Math.round(1000 * (end - start))} ms)`;
    setText(this.selectionOutput, selection ? describeSelection(selection) : "");
    this.zoomToSelectionButton.disabled = !selection;
  }

  // The view turns a page when the cursor leaves it, unless the user has scrolled elsewhere.
  followPlayback(time) {
    if (this.timeline.isVisible(this.time)) this.timeline.scrollToTime(time, 0.02);
    if (!this.selection) this.anchorTime = time;
    this.showTime(time);
  }

  // Scrolls a growing clip so that `time`, its newest frame, is at most at `fraction` of the width.
  followStream(time, fraction) {
    this.streamRequest ??= requestAnimationFrame(() => {
      this.streamRequest = null;
      if (!this.clip.isStreaming) return;
      this.timeline.setView(Math.max(0, this.streamTime - fraction * this.timeline.view.duration));
      this.showTime(this.streamTime);
      this.timeline.redraw();
    });
    this.streamTime = time;
  }

  // Moves the cursor to `time` and clears the selection.
  seek(time) {
    this.select(time, time);
  }

  // Selects from `anchorTime` to `time`, and puts the cursor at `time`.
  select(anchorTime, time) {
    [this.anchorTime, time] = [anchorTime, time].map((value) =>
      clamp(value, this.clip.start, this.clip.end),
    );
    const [start, end] = [Math.min(this.anchorTime, time), Math.max(this.anchorTime, time)];
    this.selection = end - start >= 0.001 ? { start, end } : null;
    this.playback.seek(time, this.selection);
    this.timeline.scrollToTime(time, time < this.timeline.view.start ? 0.1 : 0.9);
    this.showTime(time);
  }

  togglePlayback() {
    if (this.playback.isPlaying) return this.playback.pause();
    this.timeline.scrollToTime(this.time, 0.1);
    this.playback.play(this.time, this.selection);
  }

  // `direction` is -1 or 1.
  stepFrame(direction, extendsSelection) {
    this.playback.pause();
    const { track } = this.clip;
    const time = track.getTime(track.findFrame(this.time + direction * 1e-5) - (direction < 0));
    if (!Number.isNaN(time)) this.select(extendsSelection ? this.anchorTime : time, time);
  }

  // Moves to the adjacent gesture landmark or, in a clip without gestures, the adjacent label
  // boundary.
  stepBoundary(direction) {
    this.playback.pause();
    const landmarks = this.clip.gestureTiers.flatMap((tier) =>
      tier.intervals.flatMap((gesture) => Object.values(gesture.landmarks)),
    );
    const boundaries = this.clip.tiers.flatMap((tier) =>
      tier.intervals.flatMap(({ start, end }) => [start, end]),
    );
    const times = Float64Array.from(landmarks.length ? landmarks : boundaries).sort();
    const time = times[findLowerBound(times, this.time + direction * 1e-5) - (direction < 0)];
    if (time !== undefined) this.seek(time);
  }

  zoom(factor) {
    const { view } = this.timeline;
    this.timeline.zoom(
      factor,
      this.timeline.isVisible(this.time) ? this.time : view.start + view.duration / 2,
    );
  }

  zoomToInterval(interval) {
    if (!interval) return;
    const duration = Math.max(MIN_VIEW_SECONDS, 1.2 * (interval.end - interval.start));
    this.timeline.setView((interval.start + interval.end - duration) / 2, duration);
  }
}

// `serialized` is the result of serialize_clip in viewer.py, and `wav` a base64 WAV file or
// undefined.
function decodeClip(serialized, wav) {
  const decodeTrack = (track) => track && new Track().append(track);
  const waveform = wav && Waveform.decode(wav, serialized.audioStart);
  return {
    ...serialized,
    track: decodeTrack(serialized.track),
    overlay: decodeTrack(serialized.overlay),
    waveform,
  };
}

const readJson = (element, selector) => JSON.parse(element.querySelector(selector).text);

function startEmbeddedViewers() {
  for (const element of document.querySelectorAll(".viewer:has(.clip-data)")) {
    const wav = element.querySelector("audio").getAttribute("src")?.split(",")[1];
    element.viewer = new Viewer(element, readJson(element, ".settings-data"));
    element.viewer.setClip(decodeClip(readJson(element, ".clip-data"), wav));
  }
}
