// Plays an interval of a waveform through an <audio> element, which keeps the pitch at any speed.
// A selection is loaded as a WAV file of its own, so that it ends and loops on the exact sample.

const SILENCE_RATE = 8000;

class Playback {
  // `onTime` receives the time in s on every animation frame, and `onState` whether audio is
  // playing.
  constructor(audio, onTime, onState) {
    Object.assign(this, { audio, onTime, source: null, clipSource: null });
    audio.addEventListener("play", () => {
      for (const other of document.querySelectorAll("audio")) if (other !== audio) other.pause();
      this.reportTime();
    });
    for (const name of ["play", "pause", "emptied"])
      audio.addEventListener(name, () => onState(this.isPlaying));
    audio.addEventListener("ended", () => onTime(this.source.end));
    // The system's media controls can also seek.
    audio.addEventListener("seeking", () => {
      if (Math.abs(this.time - this.requestedTime) > 0.002) onTime(this.time);
    });
  }

  get isPlaying() {
    return !this.audio.paused;
  }

  get time() {
    return this.source.start + this.audio.currentTime;
  }

  // A clip without audio plays as silence, which still animates the cursor and the mouth.
  setClip(clip) {
    this.audio.pause();
    for (const source of [this.source, this.clipSource])
      if (source) URL.revokeObjectURL(source.url);
    this.waveform = clip.waveform ?? new Waveform(new Int16Array(), SILENCE_RATE);
    this.clipSource = this.createSource(clip);
    this.setSource(this.clipSource);
    this.audio.preload = "auto"; // Any earlier, the embedded copy would be loaded as well.
  }

  createSource({ start, end }) {
    return { start, end, url: URL.createObjectURL(this.waveform.encodeWav(start, end)) };
  }

  setSource(source) {
    if (source === this.source) return;
    if (this.source && this.source !== this.clipSource) URL.revokeObjectURL(this.source.url);
    this.source = source;
    this.audio.src = source.url;
  }

  setOptions(speed, loop) {
    Object.assign(this.audio, { defaultPlaybackRate: speed, playbackRate: speed, loop });
  }

  // Moves to `time`, and continues within `selection` or the whole clip if audio is playing.
  seek(time, selection) {
    if (this.isPlaying) this.play(time, selection);
    else this.load(this.clipSource, time);
  }

  load(source, time) {
    this.setSource(source);
    this.requestedTime = time;
    this.audio.currentTime = time - source.start;
  }

  // Plays from `time`, or from the start if `time` is at the end of the selection or clip.
  play(time, selection) {
    const source = selection ? this.createSource(selection) : this.clipSource;
    this.load(source, time >= source.start && time < source.end - 0.02 ? time : source.start);
    this.audio.play().catch((error) => {
      // An AbortError only means that a later pause or seek superseded this request.
      if (error.name !== "AbortError") throw error;
    });
  }

  pause() {
    if (!this.isPlaying) return;
    this.audio.pause();
    this.onTime(this.time);
  }

  // The timeupdate event fires about four times a second, which is too slow for speech.
  reportTime() {
    cancelAnimationFrame(this.animationRequest);
    if (!this.isPlaying) return;
    this.onTime(this.time);
    this.animationRequest = requestAnimationFrame(() => this.reportTime());
  }
}
