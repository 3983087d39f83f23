"""A residual CNN that downsamples by striding, which moves less memory than pooling does."""

from torch import Tensor, nn

from sedsep.detection.encoders import EncoderSettings


class Settings(EncoderSettings):
    def layers(self, inputs: int) -> list[nn.Module]:
        shapes = zip((inputs, *self.channels), self.channels, self.pooling, strict=False)
        return [Layer(*shape) for shape in shapes]


class Layer(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: tuple[int, int]) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.keeps_shape = inputs == outputs and stride == (1, 1)

    def forward(self, images: Tensor) -> Tensor:
        changed = self.norm(self.convolution(images))
        return (changed.add_(images) if self.keeps_shape else changed).relu_()
