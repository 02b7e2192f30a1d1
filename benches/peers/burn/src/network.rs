//! MobileNetV3 for one input channel, with ssafl's projector and classifier.

use burn::module::Module;
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::{BatchNorm, BatchNormConfig, Dropout, DropoutConfig, Linear, LinearConfig, PaddingConfig2d};
use burn::tensor::activation::{hard_sigmoid, hard_swish, relu};
use burn::tensor::module::adaptive_avg_pool2d;
use burn::tensor::{Device, Tensor};

pub const CLASSES: usize = 5;

/// Window, stride, expanded, squeezed and output channels, and 1 for hard-swish.
#[rustfmt::skip]
const SMALL: &[[usize; 6]] = &[
    [3, 2, 16, 8, 16, 0], [3, 2, 72, 0, 24, 0], [3, 1, 88, 0, 24, 0], [5, 2, 96, 24, 40, 1],
    [5, 1, 240, 64, 40, 1], [5, 1, 240, 64, 40, 1], [5, 1, 120, 32, 48, 1], [5, 1, 144, 40, 48, 1],
    [5, 2, 288, 72, 96, 1], [5, 1, 576, 144, 96, 1], [5, 1, 576, 144, 96, 1],
];
#[rustfmt::skip]
const LARGE: &[[usize; 6]] = &[
    [3, 1, 16, 0, 16, 0], [3, 2, 64, 0, 24, 0], [3, 1, 72, 0, 24, 0], [5, 2, 72, 24, 40, 0],
    [5, 1, 120, 32, 40, 0], [5, 1, 120, 32, 40, 0], [3, 2, 240, 0, 80, 1], [3, 1, 200, 0, 80, 1],
    [3, 1, 184, 0, 80, 1], [3, 1, 184, 0, 80, 1], [3, 1, 480, 120, 112, 1], [3, 1, 672, 168, 112, 1],
    [5, 2, 672, 168, 160, 1], [5, 1, 960, 240, 160, 1], [5, 1, 960, 240, 160, 1],
];

#[derive(Module, Debug)]
struct Normed {
    conv: Conv2d,
    norm: BatchNorm,
}

impl Normed {
    fn new(channels: [usize; 2], [size, stride, groups]: [usize; 3], device: &Device) -> Self {
        let padding = PaddingConfig2d::Explicit(size / 2, size / 2, size / 2, size / 2);
        let conv = Conv2dConfig::new(channels, [size; 2]).with_stride([stride; 2]).with_groups(groups);
        let conv = conv.with_padding(padding).with_bias(false).init(device);
        Self { conv, norm: BatchNormConfig::new(channels[1]).init(device) }
    }

    fn forward(&self, x: Tensor<4>) -> Tensor<4> {
        self.norm.forward(self.conv.forward(x))
    }
}

fn pool(x: Tensor<4>) -> Tensor<2> {
    adaptive_avg_pool2d(x, [1, 1]).flatten(1, 3)
}

#[derive(Module, Debug)]
struct Block {
    expand: Option<Normed>,
    depthwise: Normed,
    excite: Vec<Linear>,
    project: Normed,
    swish: bool,
    residual: bool,
}

impl Block {
    fn new(inputs: usize, row: [usize; 6], device: &Device) -> Self {
        let [size, stride, wide, squeezed, outputs, swish] = row;
        let linears = [[wide, squeezed], [squeezed, wide]].into_iter().filter(|_| squeezed > 0);
        Self {
            expand: (wide != inputs).then(|| Normed::new([inputs, wide], [1; 3], device)),
            depthwise: Normed::new([wide; 2], [size, stride, wide], device),
            excite: linears.map(|[from, to]| LinearConfig::new(from, to).init(device)).collect(),
            project: Normed::new([wide, outputs], [1; 3], device),
            swish: swish == 1,
            residual: stride == 1 && inputs == outputs,
        }
    }

    fn forward(&self, input: Tensor<4>) -> Tensor<4> {
        let layers = self.expand.iter().chain([&self.depthwise]);
        let activate = if self.swish { hard_swish } else { relu };
        let mut x = layers.fold(input.clone(), |x, layer| activate(layer.forward(x)));
        if let [reduce, expand] = &self.excite[..] {
            let logits = expand.forward(relu(reduce.forward(pool(x.clone()))));
            x = x * hard_sigmoid(logits, 1.0 / 6.0, 0.5).unsqueeze_dims(&[2, 3]);
        }
        let x = self.project.forward(x);
        if self.residual { x + input } else { x }
    }
}

#[derive(Module, Debug)]
pub struct Network {
    stem: Normed,
    blocks: Vec<Block>,
    widen: Normed,
    linears: Vec<Linear>,
    dropout: Dropout,
}

impl Network {
    pub fn new(large: bool, device: &Device) -> Self {
        let (rows, wide, features) = if large { (LARGE, 960, 1280) } else { (SMALL, 576, 1024) };
        let mut channels = 16;
        let block = |&row: &[usize; 6]| Block::new(std::mem::replace(&mut channels, row[4]), row, device);
        let blocks = rows.iter().map(block).collect();
        let widths = [wide, features, 256, 128, 128, CLASSES];
        Self {
            stem: Normed::new([1, 16], [3, 2, 1], device),
            blocks,
            widen: Normed::new([channels, wide], [1; 3], device),
            linears: widths.windows(2).map(|it| LinearConfig::new(it[0], it[1]).init(device)).collect(),
            dropout: DropoutConfig::new(0.1).init(),
        }
    }

    pub fn forward(&self, pictures: Tensor<4>) -> Tensor<2> {
        let x = hard_swish(self.stem.forward(pictures));
        let x = self.blocks.iter().fold(x, |x, block| block.forward(x));
        let linear = |at: usize, x| self.linears[at].forward(x);
        let features = hard_swish(linear(0, pool(hard_swish(self.widen.forward(x)))));
        let embedding = linear(2, relu(linear(1, features)));
        linear(4, self.dropout.forward(relu(linear(3, embedding))))
    }
}
