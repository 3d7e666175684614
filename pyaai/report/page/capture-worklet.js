// Runs on the audio thread, and posts the microphone's samples as 16-bit blocks of 20 ms.

const BLOCK_SECONDS = 0.02;

class CaptureProcessor extends AudioWorkletProcessor {
  block = new Int16Array(Math.round(BLOCK_SECONDS * sampleRate));
  sampleCount = 0;

  process([channels]) {
    for (const sample of channels[0] ?? []) {
      this.block[this.sampleCount++] = Math.max(
        -32768,
        Math.min(32767, Math.round(32768 * sample)),
      );
      if (this.sampleCount === this.block.length) {
        this.port.postMessage(this.block);
        this.sampleCount = 0;
      }
    }
    return true;
  }
}

registerProcessor("capture", CaptureProcessor);
