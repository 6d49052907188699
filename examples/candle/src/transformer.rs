// A model so small that its launches bound its step. The module that includes this file says which `candle` is.

use candle::{D, Device, Result, Tensor, Var};

const LAYERS: usize = 4;
const WIDTH: usize = 64;
const HEADS: usize = 4;
const BATCH: usize = 4;
const TOKENS: usize = 32;
const LEARNING_RATE: f64 = 0.01;

struct Layer {
    query: Var,
    key: Var,
    value: Var,
    mix: Var,
    widen: Var,
    narrow: Var,
}

pub struct Transformer {
    layers: Vec<Layer>,
    target: Tensor,
}

impl Transformer {
    pub fn new() -> Result<Self> {
        let device = Device::new_cuda(0)?;
        device.set_seed(1)?;
        let layers = (0..LAYERS).map(|_| Layer::new(&device)).collect::<Result<_>>()?;
        Ok(Self { layers, target: Tensor::randn(0f32, 1.0, (BATCH * TOKENS, WIDTH), &device)? })
    }

    /// Learns to take noise off the target, and waits for the loss.
    pub fn train(&self) -> Result<f32> {
        let mut state = (&self.target + self.target.randn_like(0.0, 0.5)?)?;
        for layer in &self.layers {
            state = layer.forward(&state)?;
        }
        let loss = (state - &self.target)?.sqr()?.mean_all()?;
        let gradients = loss.backward()?;
        for weights in self.layers.iter().flat_map(Layer::weights) {
            let gradient = gradients.get(weights).expect("each weight bears on the loss");
            weights.set(&weights.sub(&(gradient * LEARNING_RATE)?)?)?;
        }
        loss.to_scalar()
    }
}

impl Layer {
    fn new(device: &Device) -> Result<Self> {
        let matrix = |rows: usize, columns: usize| Var::randn(0f32, 0.05, (rows, columns), device);
        Ok(Self {
            query: matrix(WIDTH, WIDTH)?,
            key: matrix(WIDTH, WIDTH)?,
            value: matrix(WIDTH, WIDTH)?,
            mix: matrix(WIDTH, WIDTH)?,
            widen: matrix(WIDTH, 4 * WIDTH)?,
            narrow: matrix(4 * WIDTH, WIDTH)?,
        })
    }

    fn weights(&self) -> [&Var; 6] {
        [&self.query, &self.key, &self.value, &self.mix, &self.widen, &self.narrow]
    }

    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let attended = (input + self.attend(&normalized(input)?)?)?;
        &attended + normalized(&attended)?.matmul(&self.widen)?.gelu()?.matmul(&self.narrow)?
    }

    fn attend(&self, input: &Tensor) -> Result<Tensor> {
        let by_head = |weights: &Var| {
            input.matmul(weights)?.reshape((BATCH, TOKENS, HEADS, WIDTH / HEADS))?.transpose(1, 2)?.contiguous()
        };
        let scores = (by_head(&self.query)?.matmul(&by_head(&self.key)?.t()?)? / ((WIDTH / HEADS) as f64).sqrt())?;
        let mixed = softmax(&scores)?.matmul(&by_head(&self.value)?)?;
        mixed.transpose(1, 2)?.reshape((BATCH * TOKENS, WIDTH))?.matmul(&self.mix)
    }
}

fn normalized(input: &Tensor) -> Result<Tensor> {
    let centred = input.broadcast_sub(&input.mean_keepdim(D::Minus1)?)?;
    centred.broadcast_div(&(centred.sqr()?.mean_keepdim(D::Minus1)? + 1e-5)?.sqrt()?)
}

fn softmax(scores: &Tensor) -> Result<Tensor> {
    let powers = scores.broadcast_sub(&scores.max_keepdim(D::Minus1)?)?.exp()?;
    powers.broadcast_div(&powers.sum_keepdim(D::Minus1)?)
}
