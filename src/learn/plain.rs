//! A network in candle's own operations, with automatic differentiation, on any device.

use candle_core::backprop::GradStore;
use candle_core::{DType, Device, Result, Tensor, Var};

use super::layers::{Mode, Pass};
use super::matrix::Matrix;
use super::network::Network;
use super::optimizer::{Role, Step};
use super::samples::Batch;

/// A network's weights as candle variables, with the optimiser's memory of each.
pub struct Plain {
    pub variables: Vec<Var>,
    memory: Vec<[Tensor; 2]>,
    device: Device,
    dtype: DType,
}

impl Plain {
    pub fn new(network: &Network, device: &Device, dtype: DType) -> Result<Self> {
        let variable = |matrix: &Matrix| Var::from_tensor(&matrix.tensor(device)?.to_dtype(dtype)?);
        let variables: Vec<Var> = network.weights().map(|weights| variable(&weights.value)).collect::<Result<_>>()?;
        let memory = variables.iter().map(|v| Ok([v.zeros_like()?, v.zeros_like()?])).collect::<Result<_>>()?;
        Ok(Self { variables, memory, device: device.clone(), dtype })
    }

    /// The last layer's output, and the loss without the penalties.
    pub fn forward(&self, network: &Network, pass: Pass) -> Result<(Tensor, Tensor)> {
        let mut x = pass.batch.input.tensor(&self.device)?.to_dtype(self.dtype)?;
        let mut total = Tensor::zeros((), self.dtype, &self.device)?;
        let mut variables = self.variables.iter().map(|variable| variable.as_tensor().clone());
        for (index, layer) in network.layers.iter().enumerate() {
            let weights: Vec<Tensor> = variables.by_ref().take(layer.weights().len()).collect();
            let (y, loss) = layer.plain(&x, &weights, pass.at(index))?;
            total = loss.iter().try_fold(total, |total, loss| total + loss)?;
            x = y;
        }
        Ok((x, total))
    }

    pub fn penalty(&self, network: &Network, step: &Step) -> Result<Tensor> {
        let mut total = Tensor::zeros((), self.dtype, &self.device)?;
        for (w, _) in self.variables.iter().zip(network.weights()).filter(|(_, w)| w.role == Role::Penalised) {
            if step.l1 > 0.0 {
                total = (total + w.abs()?.sum_all()? * f64::from(step.l1))?;
            }
            if step.l2 > 0.0 {
                total = (total + w.sqr()?.sum_all()? * f64::from(step.l2))?;
            }
        }
        Ok(total)
    }

    /// The loss without the penalties, and the gradient of the loss with them.
    pub fn gradients(&self, network: &Network, batch: &Batch, key: u64, step: &Step) -> Result<(f64, GradStore)> {
        let (_, loss) = self.forward(network, Pass { batch, mode: Mode::Learn, key })?;
        Ok((loss.to_dtype(DType::F64)?.to_scalar()?, (loss + self.penalty(network, step)?)?.backward()?))
    }

    /// Takes one step, and returns the loss before it.
    pub fn learn(&mut self, network: &Network, batch: &Batch, key: u64, step: &Step) -> Result<f64> {
        let (loss, gradients) = self.gradients(network, batch, key, step)?;
        for (variable, memory) in self.variables.iter().zip(&mut self.memory) {
            if let Some(gradient) = gradients.get(variable) {
                variable.set(&variable.sub(&step.plain(&gradient.detach(), memory)?)?)?;
            }
        }
        Ok(loss)
    }

    /// Hands what has been learned back to the network.
    pub fn copy_to(&self, network: &mut Network) -> Result<()> {
        for (variable, weights) in self.variables.iter().zip(network.weights_mut()) {
            weights.value = Matrix::from_tensor(&variable.to_dtype(DType::F32)?)?;
        }
        Ok(())
    }
}
