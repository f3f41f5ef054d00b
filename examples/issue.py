"""Echo effect gives different audio under torch.compile

The effect keeps the last few frames in a bounded deque. Compiled, it mixes in the wrong frames, with no
error or warning. Both lines below should be the same.

torch 2.8.0, Python 3.11, CPU
"""

import collections

import torch
from torch import nn


class Echo(nn.Module):
    def __init__(self, taps=2, decay=0.5):
        super().__init__()
        self.taps = taps
        self.decay = decay
        self.gain = nn.Parameter(torch.ones(1))

    def forward(self, audio):
        frames = audio.chunk(4)
        recent = collections.deque(maxlen=self.taps)
        recent.extendleft(frames)
        wet = recent[0] + self.decay * recent[-1]
        return torch.tanh(self.gain * wet)


def make_tone(length, pitch):
    time = torch.arange(length) / length
    return 0.3 * torch.sin(2 * torch.pi * pitch * time)


echo = Echo().eval()
tone = make_tone(16, pitch=1.5)
with torch.no_grad():
    print("eager:   ", echo(tone))
    print("compiled:", torch.compile(echo)(tone))
