// A wide-band spectrogram. It is computed on demand in tiles, so its cost depends on the width of
// the plot and not on the duration of the recording.

const SPECTROGRAM_WINDOW_SECONDS = 0.008;
const SPECTROGRAM_MAX_HZ = 8000;
const DYNAMIC_RANGE_DB = 62;
const PRE_EMPHASIS = 0.97;
const TILE_COLUMNS = 32;
const MAX_CACHED_TILES = 400;
// Levels relative to full scale for a stream, whose own range is not known in advance.
const STREAM_LEVELS_DB = { white: -84, black: -30 };

// An in-place radix-2 fast Fourier transform of a fixed size.
class Fft {
  constructor(size) {
    const computeTable = (wave) =>
      Float32Array.from({ length: size / 2 }, (_, k) => wave((-2 * Math.PI * k) / size));
    [this.cosines, this.sines] = [computeTable(Math.cos), computeTable(Math.sin)];
    [this.real, this.imaginary] = [new Float32Array(size), new Float32Array(size)];
    this.bitReversal = new Uint32Array(size);
    for (let index = 1; index < size; index++) {
      this.bitReversal[index] = (this.bitReversal[index >> 1] >> 1) | (index & 1 ? size >> 1 : 0);
    }
  }

  // Transforms the real `frame`, padded with zeros, into `this.real` and `this.imaginary`.
  transform(frame) {
    const { real, imaginary, cosines, sines } = this;
    real.fill(0);
    imaginary.fill(0);
    for (let index = 0; index < frame.length; index++) real[this.bitReversal[index]] = frame[index];
    for (let half = 1, stride = real.length / 2; half < real.length; half *= 2, stride /= 2) {
      for (let block = 0; block < real.length; block += 2 * half) {
        for (let k = 0, even = block, odd = block + half; k < half; k++, even++, odd++) {
          const productReal = cosines[k * stride] * real[odd] - sines[k * stride] * imaginary[odd];
          const productImaginary =
            cosines[k * stride] * imaginary[odd] + sines[k * stride] * real[odd];
          real[odd] = real[even] - productReal;
          imaginary[odd] = imaginary[even] - productImaginary;
          real[even] += productReal;
          imaginary[even] += productImaginary;
        }
      }
    }
  }
}

class Spectrogram {
  constructor(waveform, isStreaming) {
    Object.assign(this, { waveform, isStreaming, tiles: new Map() });
    const length = Math.max(4, Math.round(SPECTROGRAM_WINDOW_SECONDS * waveform.rate));
    const fftSize = 2 ** Math.ceil(Math.log2(2 * length));
    // A Hann window, scaled so that a full-scale sinusoid has a level of 0 dB.
    const scale = 4 / (length * 32768);
    this.window = Float32Array.from(
      { length },
      (_, index) => scale * Math.sin((Math.PI * (index + 0.5)) / length) ** 2,
    );
    this.frame = new Float32Array(length);
    this.fft = new Fft(fftSize);
    this.maxHz = Math.min(SPECTROGRAM_MAX_HZ, waveform.rate / 2);
    this.levels = new Float32Array(Math.round((this.maxHz / waveform.rate) * fftSize));
    this.range = isStreaming ? STREAM_LEVELS_DB : this.measureRange();
  }

  // Returns the level in dB of each frequency bin at `time`. The array is reused by the next call.
  computeLevels(time) {
    const { frame, fft, levels } = this;
    const { samples } = this.waveform;
    const first = this.waveform.findSample(time) - (frame.length >> 1);
    for (let index = 0; index < frame.length; index++) {
      const isInside = first + index > 0 && first + index < samples.length;
      frame[index] = isInside
        ? this.window[index] * (samples[first + index] - PRE_EMPHASIS * samples[first + index - 1])
        : 0;
    }
    fft.transform(frame);
    for (let bin = 0; bin < levels.length; bin++) {
      levels[bin] = 10 * Math.log10(fft.real[bin] ** 2 + fft.imaginary[bin] ** 2 + 1e-14);
    }
    return levels;
  }

  // White is raised to the noise floor, because a noisy recording would otherwise be uniformly
  // grey.
  measureRange(frameCount = 400) {
    const { start, end } = this.waveform;
    const levels = new Float32Array(frameCount * this.levels.length);
    for (let index = 0; index < frameCount; index++) {
      levels.set(
        this.computeLevels(start + ((index + 0.5) / frameCount) * (end - start)),
        index * this.levels.length,
      );
    }
    levels.sort();
    const black = Math.max(levels.at(-1) - 4, -60);
    return {
      black,
      white: clamp(levels[Math.floor(0.3 * levels.length)], black - DYNAMIC_RANGE_DB, black - 16),
    };
  }

  getTile(columnSeconds, tileIndex) {
    const key = `${columnSeconds} ${tileIndex}`;
    if (this.tiles.has(key)) return this.tiles.get(key);
    const { white, black } = this.range;
    const image = new ImageData(TILE_COLUMNS, this.levels.length);
    for (let column = 0; column < TILE_COLUMNS; column++) {
      const levels = this.computeLevels((tileIndex * TILE_COLUMNS + column + 0.5) * columnSeconds);
      for (let bin = 0; bin < levels.length; bin++) {
        const pixel = (levels.length - 1 - bin) * TILE_COLUMNS + column;
        image.data[4 * pixel + 3] =
          255 * clamp((levels[bin] - white) / (black - white), 0, 1) ** 1.4;
      }
    }
    const tile = new OffscreenCanvas(image.width, image.height);
    tile.getContext("2d").putImageData(image, 0, 0);
    const tileEnd = (tileIndex + 1) * TILE_COLUMNS * columnSeconds + SPECTROGRAM_WINDOW_SECONDS;
    if (!this.isStreaming || tileEnd < this.waveform.end) this.tiles.set(key, tile);
    if (this.tiles.size > MAX_CACHED_TILES) this.tiles.delete(this.tiles.keys().next().value);
    return tile;
  }

  draw(context, view, height) {
    // Column durations are powers of two, so that zooming slightly reuses the tiles.
    const columnSeconds = 2 ** Math.max(-11, Math.round(Math.log2(view.duration / view.width)));
    const tileSeconds = TILE_COLUMNS * columnSeconds;
    const [start, end] = [
      Math.max(view.start, this.waveform.start),
      Math.min(view.end, this.waveform.end),
    ];
    for (let index = Math.floor(start / tileSeconds); index * tileSeconds < end; index++) {
      const [left, right] = [index, index + 1].map((edge) =>
        alignToPixel(view.toX(edge * tileSeconds)),
      );
      context.drawImage(this.getTile(columnSeconds, index), left, 0, right - left, height);
    }
  }
}
