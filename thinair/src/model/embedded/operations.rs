//! The steps that a layer is made of, apart from attention.

use candle_core::quantized::{QMatMul, QTensor};
use candle_core::{CpuStorage, InplaceOp1, Layout, Module, Result, Tensor, bail};
use candle_nn::ops::rms_norm;
use rten_simd::SimdUnaryOp;

pub(super) struct Linear {
    pub(super) weight: QMatMul,
    pub(super) bias: Option<Tensor>,
}

pub(super) struct Norm {
    pub(super) weight: Tensor,
    pub(super) epsilon: f32,
}

/// candle's takes one exponential at a time.
pub(super) struct Silu;

impl Linear {
    /// Two products of one input, which is quantised only once where candle can.
    pub(super) fn both(pair: [&Self; 2], input: &Tensor) -> Result<[Tensor; 2]> {
        if let [QMatMul::QTensor(a), QMatMul::QTensor(b)] = pair.map(|linear| &linear.weight)
            && let Some([a, b]) = QTensor::gemv_fused_shared_lhs(&[a, b], input)?.as_deref()
        {
            return Ok([pair[0].biased(a.clone())?, pair[1].biased(b.clone())?]);
        }
        Ok([pair[0].forward(input)?, pair[1].forward(input)?])
    }

    fn biased(&self, product: Tensor) -> Result<Tensor> {
        self.bias.iter().try_fold(product, |product, bias| product.broadcast_add(bias))
    }
}

impl Module for Linear {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        self.biased(self.weight.forward(input)?)
    }
}

impl Module for Norm {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        rms_norm(input, &self.weight, self.epsilon)
    }
}

impl InplaceOp1 for Silu {
    fn name(&self) -> &'static str {
        "silu"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        let (CpuStorage::F32(all), Some((start, end))) = (storage, layout.contiguous_offsets())
        else {
            bail!("silu takes f32 values in order")
        };
        rten_vecmath::Silu {}.map_mut(&mut all[start..end]);
        Ok(())
    }
}
