// The controls of the live page: listening, recording, the reference overlay and saving.

// The newest frame is drawn at this fraction of the width. With a reference, more is left to show
// what comes next.
const CURSOR_POSITIONS = { alone: 0.97, withReference: 0.65 };
// While listening, the reference repeats after this pause.
const REFERENCE_PAUSE_SECONDS = 1;
const SILENCE_WARNING_SECONDS = 3;
const SILENCE_WARNING =
  "The microphone gives no signal. Check that it is not muted, " +
  "and that the browser uses the right one.";
const METER_RANGE_DB = 60;

class LivePage {
  constructor(element) {
    this.viewer = element.viewer = new Viewer(element, readJson(element, ".settings-data"));
    this.limits = readJson(element, ".limits-data");
    // A recording has a `name`, a `clip`, and a `csv` unless it is the reference or was
    // interrupted.
    Object.assign(this, {
      recordings: [],
      current: null,
      reference: null,
      capture: null,
      isBusy: false,
    });
    this.controls = Object.fromEntries(
      [...element.querySelectorAll("[id]")].map((control) => [control.id, control]),
    );
    const {
      listen,
      record,
      recordings,
      saveWav,
      saveCsv,
      loadReference,
      referenceFile,
      referenceShift,
      removeReference,
    } = this.controls;
    listen.addEventListener("click", () => this.toggleCapture(false));
    record.addEventListener("click", () => this.toggleCapture(true));
    recordings.addEventListener("change", () =>
      this.showRecording(this.listRecordings()[recordings.selectedIndex]),
    );
    saveWav.addEventListener("click", () =>
      this.saveFile("wav", this.current.clip.waveform.encodeWav(0, this.current.clip.end)),
    );
    saveCsv.addEventListener("click", () =>
      this.saveFile("csv", new Blob([this.current.csv], { type: "text/csv" })),
    );
    loadReference.addEventListener("click", () => referenceFile.click());
    referenceFile.addEventListener(
      "change",
      () => referenceFile.files.length && this.loadReference(referenceFile.files[0]),
    );
    referenceShift.addEventListener("input", () => this.shiftReference());
    removeReference.addEventListener("click", () => this.setReference(null));
    addEventListener("beforeunload", (event) => {
      if (this.capture?.isRecording || this.recordings.some(({ isSaved }) => !isSaved))
        event.preventDefault();
    });
    this.showRecording(null);
  }

  listRecordings() {
    return this.reference ? [...this.recordings, this.reference] : this.recordings;
  }

  showMessage(text) {
    setText(this.controls.message, text);
    this.controls.message.hidden = !text;
  }

  updateControls() {
    const { capture, current, reference, isBusy, controls } = this;
    for (const [button, isRecording, text] of [
      [controls.listen, false, "Listen"],
      [controls.record, true, "Record"],
    ]) {
      const isActive = capture?.isRecording === isRecording;
      setText(button, isActive ? "Stop" : text);
      button.classList.toggle("active", isActive);
      button.disabled = isBusy || Boolean(capture?.isRecording && !isActive);
    }
    const options = this.listRecordings().map(
      (item) => new Option(item.name, item.name, false, item === current),
    );
    controls.recordings.replaceChildren(
      ...(options.length ? options : [new Option("No recording yet")]),
    );
    controls.recordings.disabled = Boolean(capture) || !options.length;
    controls.saveWav.disabled = Boolean(capture) || !current || current === reference;
    controls.saveCsv.disabled = Boolean(capture) || !current?.csv;
    controls.loadReference.disabled = isBusy || Boolean(capture);
    controls.removeReference.disabled = Boolean(capture);
    controls.referenceControls.hidden = this.viewer.element.querySelector(
      ".legend .overlay",
    ).hidden = !reference;
    controls.hint.hidden = Boolean(capture || current);
    if (!capture) controls.level.value = 0;
  }

  // With no recording, the viewer shows an empty stream and the mouth at rest.
  showRecording(recording) {
    this.current = recording;
    const clip =
      recording?.clip ??
      this.createClip(new Track(), new Waveform(new Int16Array(), 2 * SPECTROGRAM_MAX_HZ), true);
    const isReference = recording === this.reference;
    if (this.reference)
      this.reference.clip.track.timeOffset = isReference ? 0 : this.referenceShift;
    this.viewer.setClip({ ...clip, overlay: isReference ? null : this.reference?.clip.track });
    this.updateControls();
  }

  createClip(track, waveform, isStreaming) {
    return {
      start: 0,
      end: waveform.end,
      track,
      waveform,
      isStreaming,
      tiers: [],
      gestureTiers: [],
    };
  }

  // Pressing Record while listening ends the listening first, so that the recording has a stream of
  // its own.
  toggleCapture(isRecording) {
    if (!this.capture) return this.startCapture(isRecording);
    this.startsRecordingNext = isRecording && !this.capture.isRecording;
    this.capture.stop();
  }

  async startCapture(isRecording) {
    const capture = new Capture(isRecording, {
      onFrames: (firstFrame) => this.showFrames(firstFrame),
      onSamples: (samples) => this.showLevel(samples),
      onEnd: (error) => this.endCapture(error),
    });
    this.viewer.playback.pause();
    await this.runTask(
      "Waiting for the microphone. If the browser asks, allow this page to use it.",
      async () => {
        await capture.start();
        Object.assign(this, { capture, hasSignal: false });
        const overlay = this.reference?.clip.track;
        if (overlay) overlay.timeOffset = this.referenceShift;
        this.viewer.setClip({ ...this.createClip(capture.track, capture.waveform, true), overlay });
      },
    );
  }

  // Disables the controls and shows `status` while `task` runs, and shows its error if it fails.
  async runTask(status, task) {
    this.isBusy = true;
    this.updateControls();
    this.showMessage(status);
    try {
      await task();
      this.showMessage("");
    } catch (error) {
      this.showMessage(error.message);
    }
    this.isBusy = false;
    this.updateControls();
  }

  showLevel(samples) {
    const { capture, controls } = this;
    const peak = samples.reduce((maximum, sample) => Math.max(maximum, Math.abs(sample)), 0);
    controls.level.value = Math.max(
      controls.level.value - 0.03,
      1 + (20 * Math.log10((peak + 1) / 32768)) / METER_RANGE_DB,
    );
    if (!this.hasSignal) {
      this.hasSignal = peak > 1;
      this.showMessage(
        !this.hasSignal && capture.waveform.end > SILENCE_WARNING_SECONDS ? SILENCE_WARNING : "",
      );
    }
    if (capture.isRecording && capture.waveform.end >= this.limits.recordingSeconds) {
      capture.stop(`The recording was stopped at its limit of ${this.limits.recordingSeconds} s.`);
    }
  }

  showFrames(firstFrame) {
    const { track, isRecording } = this.capture;
    for (const lane of this.viewer.timeline.lanes) lane.extendRange(track, firstFrame);
    if (!track.frameCount) return;
    const time = track.getTime(track.frameCount - 1);
    if (this.reference && !isRecording) {
      const period = this.reference.clip.end + REFERENCE_PAUSE_SECONDS;
      const repetition = Math.floor(
        (time - this.referenceShift + REFERENCE_PAUSE_SECONDS) / period,
      );
      this.reference.clip.track.timeOffset = this.referenceShift + period * Math.max(0, repetition);
    }
    this.viewer.followStream(
      time,
      this.reference ? CURSOR_POSITIONS.withReference : CURSOR_POSITIONS.alone,
    );
  }

  // A recording is kept even if the connection was lost, so that its audio can still be saved.
  endCapture(error) {
    const { track, waveform, csv, isRecording } = this.capture;
    this.capture = null;
    if (isRecording && waveform.samples.length) {
      const name = `Recording ${this.recordings.length + 1}`;
      this.current = {
        name,
        csv,
        clip: this.createClip(track, waveform, false),
        date: new Date(),
        isSaved: false,
      };
      this.recordings.push(this.current);
    }
    this.showRecording(this.current);
    this.showMessage(error);
    if (this.startsRecordingNext && !error) this.startCapture(true);
    this.startsRecordingNext = false;
  }

  async loadReference(file) {
    this.controls.referenceFile.value = "";
    await this.runTask(`Inverting ${file.name}…`, async () => {
      if (file.size > this.limits.uploadBytes)
        throw new Error(
          `${file.name}: the file is larger than ${this.limits.uploadBytes / 2 ** 20} MiB.`,
        );
      const response = await fetch("/reference", { method: "POST", body: file }).catch(() => null);
      const { error, clip, wav } = (await response?.json().catch(() => null)) ?? {
        error: CONNECTION_ERROR,
      };
      if (error) throw new Error(`${file.name}: ${error}`);
      this.setReference({ name: `Reference: ${file.name}`, clip: decodeClip(clip, wav) });
    });
  }

  setReference(reference) {
    const recording = this.current === this.reference ? this.recordings.at(-1) : this.current;
    this.reference = reference;
    this.controls.referenceShift.value = 0;
    this.showRecording(recording ?? reference);
  }

  // The delay of the reference relative to the recording, in s.
  get referenceShift() {
    return this.controls.referenceShift.valueAsNumber || 0;
  }

  shiftReference() {
    const { overlay } = this.viewer.clip;
    if (!overlay) return;
    overlay.timeOffset = this.referenceShift;
    this.viewer.timeline.redraw();
    this.viewer.showTime(this.viewer.time);
  }

  // The WAV and the CSV of a recording share a stem, which is its local date and time.
  saveFile(extension, blob) {
    const { date } = this.current;
    const timestamp = new Date(date - 60000 * date.getTimezoneOffset())
      .toISOString()
      .slice(0, 19)
      .replaceAll(":", "");
    const link = Object.assign(document.createElement("a"), {
      href: URL.createObjectURL(blob),
      download: `recording-${timestamp}.${extension}`,
    });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
    if (extension === "wav") this.current.isSaved = true;
  }
}

const livePage = new LivePage(document.querySelector(".viewer"));
