//! Keeps one copy of a matrix where candle would keep two.
//!
//! On most processors candle multiplies by its own copy, which it lays out at the first product,
//! and never looks at the original blocks again. It cannot drop them, so it is only lent them.

use std::sync::{Arc, Weak};

use candle_core::quantized::{GgmlDType, QStorage, QTensor, QuantizedType};
use candle_core::{CpuStorage, DType, Device, Result, Tensor, bail};
use half::f16;

/// The same matrix, for products and nothing else. `batch` is the rows of a large product.
pub(super) fn for_products(original: QTensor, batch: usize) -> Result<Arc<QTensor>> {
    let original = Arc::new(original);
    let (_, width) = original.shape().dims2()?;
    let loan = Loan { dtype: original.dtype(), blocks: Arc::downgrade(&original) };
    let repacked = QTensor::new(QStorage::Cpu(Box::new(loan)), original.shape())?;
    // Whether candle uses a copy, and which, depends on the number of rows.
    let multiplies = |rows| {
        Tensor::zeros((rows, width), DType::F32, &Device::Cpu)
            .and_then(|input| input.apply_op1_no_bwd(&repacked))
            .is_ok()
    };
    Ok(if multiplies(1) && multiplies(batch) { Arc::new(repacked) } else { original })
}

/// Blocks that can be copied for as long as their owner keeps them, and not computed with.
struct Loan {
    dtype: GgmlDType,
    blocks: Weak<QTensor>,
}

impl Loan {
    fn blocks(&self) -> Arc<QTensor> {
        self.blocks.upgrade().expect("candle has made its copies")
    }
}

impl QuantizedType for Loan {
    fn dtype(&self) -> GgmlDType {
        self.dtype
    }

    fn block_size(&self) -> usize {
        self.dtype.block_size()
    }

    fn as_ptr(&self) -> *const u8 {
        self.blocks().data().expect("blocks in main memory").as_ptr()
    }

    fn storage_size_in_bytes(&self) -> usize {
        self.blocks().storage_size_in_bytes()
    }

    fn size(&self) -> usize {
        self.storage_size_in_bytes()
    }

    fn matmul_t(&self, _: (usize, usize, usize), _: &[f32], _: &mut [f32]) -> Result<()> {
        refuse()
    }

    fn matmul_t_f16(&self, _: (usize, usize, usize), _: &[f16], _: &mut [f16]) -> Result<()> {
        refuse()
    }

    fn embedding(&self, _: &[u32], _: usize, _: usize) -> Result<CpuStorage> {
        refuse()
    }

    fn dequantize(&self, _: usize) -> Result<CpuStorage> {
        refuse()
    }

    fn from_float(&mut self, _: &[f32]) {
        unreachable!("a tensor is never quantised twice")
    }

    fn from_float_imatrix(&mut self, _: &[f32], _: &[f32], _: usize) {
        unreachable!("a tensor is never quantised twice")
    }
}

fn refuse<T>() -> Result<T> {
    bail!("only candle's own copy of this matrix is kept")
}

#[cfg(test)]
mod tests {
    use candle_core::Module;
    use candle_core::quantized::QMatMul;

    use super::super::operations::Linear;
    use super::*;

    /// It fails if candle starts to go back to the original blocks for some number of rows.
    #[test]
    fn every_product_is_the_same_without_the_original() -> Result<()> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut matrix = |rows: usize| {
            let values = (0..rows * 256).map(|_| random.f32() - 0.5).collect();
            Tensor::from_vec(values, (rows, 256), &Device::Cpu)
        };
        let linear = |weight| Linear { weight: QMatMul::QTensor(weight), bias: None };
        for dtype in [GgmlDType::Q4_0, GgmlDType::Q4K, GgmlDType::Q6K, GgmlDType::Q8_0] {
            let weights = matrix(32)?;
            let original = linear(Arc::new(QTensor::quantize(&weights, dtype)?));
            let repacked = linear(for_products(QTensor::quantize(&weights, dtype)?, 40)?);
            for rows in 1..=40 {
                let input = matrix(rows)?;
                let products = |linear| -> Result<_> {
                    let [first, second] = Linear::both([linear, linear], &input)?;
                    Tensor::cat(&[first, second, linear.forward(&input)?], 0)?.to_vec2::<f32>()
                };
                assert_eq!(products(&repacked)?, products(&original)?, "{dtype:?}, {rows} rows");
            }
        }
        Ok(())
    }
}
