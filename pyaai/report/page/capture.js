// One use of the microphone: it sends audio to the server of live.py and collects the track.

// While listening without recording, at least this much of the past is kept.
const LISTENING_HISTORY_SECONDS = 30;
// The server accepts messages of up to 1 MiB.
const MAX_MESSAGE_SAMPLES = 2 ** 18;
// Noise suppression and gain control would alter the speech that the model is given.
const MICROPHONE_CONSTRAINTS = {
  audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false },
};
const MICROPHONE_ERRORS = {
  NotAllowedError:
    "Access to the microphone was denied. Allow it in the site settings beside the address bar, " +
    "and in the system's privacy settings, then try again.",
  NotFoundError: "No microphone was found. Connect one, then try again.",
  NotReadableError:
    "The microphone cannot be opened. Close any other program that is using it, then try again.",
};
const CONNECTION_ERROR =
  "The connection to aai-live was lost. Check that it is still running in the terminal.";

class Capture {
  // `handlers` has onFrames(firstFrame), onSamples(samples) and onEnd(errorMessage), which is
  // called once.
  constructor(isRecording, handlers) {
    Object.assign(this, {
      isRecording,
      handlers,
      track: new Track(),
      waveform: null,
      csv: null,
      error: "",
    });
    this.unsentSamples = new GrowableArray(new Int16Array());
    this.historySeconds = isRecording ? Infinity : LISTENING_HISTORY_SECONDS;
  }

  // Rejects with a message for the user if the microphone or the server is unavailable.
  async start() {
    try {
      this.microphone = await navigator.mediaDevices.getUserMedia(MICROPHONE_CONSTRAINTS);
    } catch (error) {
      throw new Error(
        MICROPHONE_ERRORS[error.name] ?? `The microphone cannot be used: ${error.message}`,
      );
    }
    try {
      this.context = new AudioContext({ latencyHint: "interactive" });
      await this.context.audioWorklet.addModule("/capture-worklet.js");
      await this.connect();
    } catch {
      this.releaseMicrophone();
      throw new Error(CONNECTION_ERROR);
    }
    this.waveform = new Waveform(new Int16Array(), this.context.sampleRate);
    this.node = new AudioWorkletNode(this.context, "capture", {
      numberOfOutputs: 0,
      channelCount: 1,
      channelCountMode: "explicit",
    });
    this.node.port.onmessage = ({ data }) => this.addSamples(data);
    this.context.createMediaStreamSource(this.microphone).connect(this.node);
    this.microphone
      .getAudioTracks()[0]
      .addEventListener("ended", () => this.stop("The microphone was disconnected."));
  }

  async connect() {
    this.socket = new WebSocket(
      `ws://${location.host}/stream?rate=${this.context.sampleRate}&record=${this.isRecording}`,
    );
    await new Promise((onopen, onerror) => Object.assign(this.socket, { onopen, onerror }));
    this.socket.onmessage = ({ data }) => this.receiveMessage(JSON.parse(data));
    this.socket.onclose = () => {
      this.releaseMicrophone();
      this.handlers.onEnd(this.error || (this.isFinished ? "" : CONNECTION_ERROR));
    };
  }

  addSamples(samples) {
    if (this.socket.readyState !== WebSocket.OPEN) return;
    this.waveform.buffer.append(samples);
    this.unsentSamples.append(samples);
    if (!this.isAwaitingReply) this.flushSamples();
    if (this.waveform.end - this.waveform.start > 2 * this.historySeconds) {
      const time = this.waveform.end - this.historySeconds;
      for (const signal of [this.waveform, this.track]) signal.discardBefore(time);
    }
    this.handlers.onSamples(samples);
  }

  // Only one message is outstanding at a time. A slow machine then sends fewer and longer messages,
  // which cost less per sample, and so catches up.
  flushSamples() {
    const samples = this.unsentSamples.values.slice(0, MAX_MESSAGE_SAMPLES);
    this.isAwaitingReply = samples.length > 0;
    if (samples.length) this.socket.send(samples);
    this.unsentSamples.discardFirst(samples.length);
  }

  receiveMessage({ error, track, finished, csv }) {
    if (error) {
      this.error = `aai-live reports: ${error}`;
      return;
    }
    const firstFrame = this.track.frameCount;
    this.track.append(track);
    if (finished) Object.assign(this, { isFinished: true, csv });
    this.handlers.onFrames(firstFrame);
    this.flushSamples();
  }

  // The server then sends the remaining frames and closes the connection.
  stop(error = "") {
    if (this.context.state === "closed" || this.isStopping) return;
    Object.assign(this, { error, isStopping: true });
    this.releaseMicrophone();
    while (this.unsentSamples.values.length) this.flushSamples();
    this.socket.send("finish");
  }

  releaseMicrophone() {
    if (this.node) this.node.port.onmessage = null;
    for (const track of this.microphone.getTracks()) track.stop();
    this.context?.close().catch(() => {}); // It may be closed already.
  }
}
