// Containers for the tracks and audio of a clip. Both can grow while a microphone is streaming.

const WAV_HEADER_BYTES = 44;
// The first and last frames also represent times up to this far outside the track, in s.
const MAX_HOLD_SECONDS = 0.05;

const clamp = (value, min, max) => Math.max(min, Math.min(max, value));

function decodeBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes.buffer;
}

// Returns the index of the first element of `sorted` that is at least `value`.
function findLowerBound(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

// A typed array with amortized constant-time append. `values` is a view of the used part.
class GrowableArray {
  constructor(values) {
    this.storage = this.values = values;
  }

  append(values) {
    const length = this.values.length + values.length;
    if (length > this.storage.length) {
      this.storage = new this.storage.constructor(Math.max(length, 2 * this.storage.length));
      this.storage.set(this.values);
    }
    this.storage.set(values, this.values.length);
    this.values = this.storage.subarray(0, length);
  }

  discardFirst(count) {
    this.storage.copyWithin(0, count, this.values.length);
    this.values = this.storage.subarray(0, this.values.length - count);
  }
}

// Named channels over time. Missing samples are NaN. `timeOffset` (s) is added to every time.
class Track {
  constructor() {
    this.timeBuffer = new GrowableArray(new Float64Array());
    this.buffers = { values: new Map(), deviations: new Map() };
    this.timeOffset = 0;
  }

  // `serialized` is the result of serialize_track in viewer.py.
  append(serialized) {
    const times = new Float64Array(decodeBase64(serialized.times));
    this.timeBuffer.append(times);
    for (const [kind, buffers] of Object.entries(this.buffers)) {
      if (!serialized[kind]) continue;
      const columns = new Float32Array(decodeBase64(serialized[kind]));
      serialized.channels.forEach((channel, index) => {
        if (!buffers.has(channel)) buffers.set(channel, new GrowableArray(new Float32Array()));
        buffers
          .get(channel)
          .append(columns.subarray(index * times.length, (index + 1) * times.length));
      });
    }
    return this;
  }

  discardBefore(time) {
    const count = this.findFrame(time);
    for (const buffer of [
      this.timeBuffer,
      ...this.buffers.values.values(),
      ...this.buffers.deviations.values(),
    ]) {
      buffer.discardFirst(count);
    }
  }

  get frameCount() {
    return this.timeBuffer.values.length;
  }

  getTime(frame) {
    return this.timeBuffer.values[frame] + this.timeOffset;
  }

  // Returns the index of the first frame at or after `time`.
  findFrame(time) {
    return findLowerBound(this.timeBuffer.values, time - this.timeOffset);
  }

  // `kind` is "values" or "deviations". Returns undefined if the track has no such column.
  getColumn(channel, kind = "values") {
    return this.buffers[kind].get(channel)?.values;
  }

  // Returns the linearly interpolated value at `time`, or NaN.
  interpolate(channel, time, kind = "values") {
    const column = this.getColumn(channel, kind);
    if (!column?.length) return NaN;
    const next = this.findFrame(time - 1e-7);
    if (next === 0 || next === column.length) {
      const frame = Math.min(next, column.length - 1);
      return Math.abs(this.getTime(frame) - time) <= MAX_HOLD_SECONDS ? column[frame] : NaN;
    }
    const weight = (this.getTime(next) - time) / (this.getTime(next) - this.getTime(next - 1));
    return weight < 1e-4 ? column[next] : column[next] + weight * (column[next - 1] - column[next]);
  }

  // Returns the time of the nearest frame, or `time` itself if no frame is near.
  snapToFrame(time) {
    const next = this.findFrame(time);
    const [before, after] = [this.getTime(next - 1), this.getTime(next)];
    const nearest = time - before < after - time || Number.isNaN(after) ? before : after;
    return Math.abs(nearest - time) <= MAX_HOLD_SECONDS ? nearest : time;
  }
}

// Mono 16-bit samples at `rate` Hz, the first of which is at `start` s.
class Waveform {
  constructor(samples, rate, start = 0) {
    this.buffer = new GrowableArray(samples);
    Object.assign(this, { rate, start });
  }

  // `wav` is a base64 WAV file with a 44-byte header, as encode_wav in formats/audio.py writes it.
  static decode(wav, start) {
    const bytes = decodeBase64(wav);
    return new Waveform(
      new Int16Array(bytes, WAV_HEADER_BYTES),
      new DataView(bytes).getUint32(24, true),
      start,
    );
  }

  get samples() {
    return this.buffer.values;
  }

  get end() {
    return this.start + this.samples.length / this.rate;
  }

  findSample(time) {
    return Math.round((time - this.start) * this.rate);
  }

  discardBefore(time) {
    const count = clamp(this.findSample(time), 0, this.samples.length);
    this.buffer.discardFirst(count);
    this.start += count / this.rate;
  }

  // Returns a WAV file of the interval from `start` to `end` s, with silence where there is no
  // audio.
  encodeWav(start, end) {
    const [first, last] = [this.findSample(start), this.findSample(end)];
    const samples = new Int16Array(Math.max(1, last - first));
    if (last > 0) samples.set(this.samples.subarray(Math.max(0, first), last), Math.max(0, -first));
    const encodeUint32 = (...values) => new Uint32Array(values);
    const [pcmFormat, channelCount, sampleBytes] = [1, 1, 2];
    const parts = [
      ["RIFF", encodeUint32(WAV_HEADER_BYTES - 8 + samples.byteLength), "WAVE"],
      ["fmt ", encodeUint32(16), new Uint16Array([pcmFormat, channelCount])],
      [
        encodeUint32(this.rate, sampleBytes * this.rate),
        new Uint16Array([sampleBytes, 8 * sampleBytes]),
      ],
      ["data", encodeUint32(samples.byteLength), samples],
    ];
    return new Blob(parts.flat(), { type: "audio/wav" });
  }
}
