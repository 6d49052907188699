//! A model on candle as it is, for `cargo gpucheck run`. Its argument names a mistake: `index`, `leak` or `none`.
//! With `once`, it makes one forward pass, for `inject`. With `turns`, it times a step for each line of input.

use candle::{DType, Device, Result, Tensor};
use candle_plain as candle;
use std::time::Instant;

mod training {
    use candle_plain as candle;
    include!("../transformer.rs");
}

const WORDS: usize = 1000;
const WIDTH: usize = 4096;

struct Model {
    embeddings: Tensor,
    weights: Tensor,
    /// Nothing ever trims it.
    cache: Vec<Tensor>,
}

impl Model {
    fn new(device: &Device) -> Result<Self> {
        let embeddings = Tensor::randn(0f32, 1.0, (WORDS, WIDTH), device)?;
        Ok(Self { embeddings, weights: Tensor::zeros((WIDTH, WIDTH), DType::F32, device)?, cache: Vec::new() })
    }

    fn forward(&mut self, tokens: &Tensor) -> Result<f32> {
        let embedded = self.embeddings.index_select(tokens, 0)?; // index
        let keys = embedded.matmul(&self.weights)?; // leak
        let score = keys.gelu()?.mean_all()?.to_scalar()?;
        self.cache.push(keys);
        Ok(score)
    }
}

fn generate(token: u32, passes: usize) -> Result<()> {
    let device = Device::new_cuda(0)?;
    let mut model = Model::new(&device)?;
    let tokens = Tensor::full(token, 1 << 14, &device)?.contiguous()?;
    (0..passes).try_for_each(|_| model.forward(&tokens).map(drop))
}

fn train() -> Result<()> {
    let transformer = training::Transformer::new()?;
    for _ in 0..60 {
        transformer.train()?;
    }
    println!("last loss {}", transformer.train()?);
    Ok(())
}

fn take_turns() -> Result<()> {
    let transformer = training::Transformer::new()?;
    for _ in std::io::stdin().lines() {
        // Another process has had the card and the caches.
        transformer.train()?;
        let start = Instant::now();
        transformer.train()?;
        println!("{}", start.elapsed().as_secs_f64() * 1e3);
    }
    Ok(())
}

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("index") => generate(WORDS as u32, usize::MAX),
        Some("leak") => generate(0, usize::MAX),
        Some("once") => generate(0, 1),
        Some("turns") => take_turns(),
        _ => train(),
    }
}
