//! Times a launch-bound training step of candle, in turn with and without the attribute on all of candle-core.

use std::time::Instant;

mod plain {
    use candle_plain as candle;
    include!("transformer.rs");
}

mod checked {
    use candle_checked as candle;
    include!("transformer.rs");
}

const WARM_UP: usize = 20;
const ROUNDS: usize = 201;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() {
    let (plain, checked) = (plain::Transformer::new().unwrap(), checked::Transformer::new().unwrap());
    let steps: [&dyn Fn() -> f32; 2] = [&|| plain.train().unwrap(), &|| checked.train().unwrap()];
    let mut milliseconds = [Vec::new(), Vec::new()];
    let mut losses = [0.0; 2];
    for round in 0..WARM_UP + ROUNDS {
        for build in [round % 2, 1 - round % 2] {
            let start = Instant::now();
            losses[build] = steps[build]();
            if round >= WARM_UP {
                milliseconds[build].push(start.elapsed().as_secs_f64() * 1e3);
            }
        }
    }
    let [plain, checked] = milliseconds;
    let ratio = median(checked.iter().zip(&plain).map(|(checked, plain)| checked / plain).collect());
    println!("a training step of candle");
    println!("  plain     {:.2} ms, last loss {}", median(plain), losses[0]);
    println!("  gpucheck  {:.2} ms, last loss {}, {ratio:.3}×", median(checked), losses[1]);
}
