"""Follows stopwatch.py: a vibration node's work on one window of SAMPLES."""

import micropython

from quietcore.signals.fft import Fft
from quietcore.waveform import WaveformClassifier

fft, samples, block = Fft(len(SAMPLES)), array("i", SAMPLES), array("h", SAMPLES)
classifier = WaveformClassifier(MODEL)
transform, classify = fft.transform, classifier.classify
idle = cycles(lambda: 0)
found = {
    "fft": cycles(lambda: transform(samples, 0)) - idle,
    "window": cycles(lambda: classify(block)) - idle,
}
micropython.heap_lock()
classify(block)
micropython.heap_unlock()
print(found)
