//! The bindings. All that they do is convert, and let go of the interpreter while the core works.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::types::{ArrowPrimitiveType, Int64Type, UInt32Type};
use arrow_array::{ArrayRef, PrimitiveArray, RecordBatch};
use arrow_pyarrow::PyArrowType as Arrow;
use conjunct::embed::{self, Failure, Lent, Notice, Outcome, without_secrets};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// How long Ctrl-C may go unnoticed.
const PATIENCE: Duration = Duration::from_millis(50);

fn detached<T: Send>(py: Python, work: impl FnOnce() -> Outcome<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(|failure: Failure| {
        let message = without_secrets(&failure.to_string());
        if failure.is_usage() {
            PyValueError::new_err(message)
        } else {
            PyRuntimeError::new_err(message)
        }
    })
}

fn table<T: ArrowPrimitiveType, const N: usize>(
    names: [&str; N],
    columns: [Vec<T::Native>; N],
) -> PyResult<Arrow<RecordBatch>> {
    let arrays =
        columns.map(|column| Arc::new(PrimitiveArray::<T>::new(column.into(), None)) as ArrayRef);
    let batch = RecordBatch::try_from_iter(names.into_iter().zip(arrays));
    batch.map(Arrow).map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

#[derive(FromPyObject)]
enum Input {
    Named(PathBuf),
    Lent(String, Arrow<RecordBatchStreamReader>, bool),
}

#[pyclass]
struct Run(embed::Run);

#[pymethods]
impl Run {
    #[new]
    fn new(py: Python, is_join: bool, inputs: Vec<Input>, options: &str) -> PyResult<Self> {
        let input = |input| match input {
            Input::Named(path) => embed::Input::Named(path),
            Input::Lent(name, Arrow(batches), is_live) => {
                embed::Input::Lent(Lent::new(name, Box::new(batches), is_live))
            }
        };
        let inputs = inputs.into_iter().map(input).collect();
        detached(py, || embed::Run::start(is_join, inputs, options)).map(Self)
    }

    fn collect(&mut self, py: Python, is_eager: bool) -> bool {
        py.detach(|| self.0.collect(PATIENCE, is_eager))
    }

    fn take(&mut self, py: Python) -> PyResult<Vec<Arrow<RecordBatch>>> {
        Ok(detached(py, || self.0.take())?.into_iter().map(Arrow).collect())
    }

    /// Each with whether it is a warning.
    fn notices(&self) -> Vec<(bool, String)> {
        let words =
            |it: Notice| (matches!(it, Notice::Warning(_)), without_secrets(&it.to_string()));
        self.0.notices().into_iter().map(words).collect()
    }

    fn finish(&mut self, py: Python) -> PyResult<(String, u64)> {
        detached(py, || self.0.finish())
    }

    fn stop(&mut self) {
        self.0.stop();
    }
}

#[pyclass(frozen)]
struct Plan(embed::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn new(
        py: Python,
        is_join: bool,
        inputs: Vec<(String, Arrow<RecordBatch>)>,
        options: &str,
        is_endless: bool,
    ) -> PyResult<Self> {
        let inputs = inputs.into_iter().map(|(name, rows)| (name, rows.0)).collect();
        detached(py, || embed::Plan::new(is_join, inputs, options, is_endless)).map(Self)
    }

    fn layout(&self, py: Python) -> PyResult<String> {
        detached(py, || self.0.layout())
    }

    fn atlas(
        &self,
        py: Python,
        samples: Arrow<Vec<RecordBatch>>,
        tiles: usize,
    ) -> PyResult<Vec<u8>> {
        detached(py, || self.0.atlas(&samples.0, tiles))
    }

    fn deal(
        &self,
        py: Python,
        atlas: &[u8],
        input: usize,
        rows: Arrow<RecordBatch>,
    ) -> PyResult<Arrow<RecordBatch>> {
        table::<UInt32Type, _>(
            ["tile", "row", "copies"],
            detached(py, || self.0.deal(atlas, input, &rows.0))?,
        )
    }

    fn owners(
        &self,
        py: Python,
        atlas: &[u8],
        inputs: Arrow<Vec<RecordBatch>>,
        member_inputs: Vec<usize>,
        member_rows: Arrow<RecordBatch>,
    ) -> PyResult<Arrow<RecordBatch>> {
        let rows =
            member_rows.0.columns().iter().filter_map(|it| it.as_primitive_opt::<Int64Type>());
        let members: Vec<_> =
            member_inputs.into_iter().zip(rows.map(|it| &it.values()[..])).collect();
        table::<UInt32Type, _>(
            ["tile"],
            [detached(py, || self.0.owners(atlas, &inputs.0, &members))?],
        )
    }

    fn turns(
        &self,
        py: Python,
        input: usize,
        rows: Arrow<RecordBatch>,
    ) -> PyResult<Arrow<RecordBatch>> {
        table::<Int64Type, _>(["turn"], [detached(py, || self.0.turns(input, &rows.0))?])
    }

    fn pacers(&self, py: Python, input: usize, rows: Arrow<RecordBatch>) -> PyResult<Vec<u32>> {
        detached(py, || self.0.pacers(input, &rows.0))
    }

    fn advance(
        &self,
        py: Python,
        clocks: &[u8],
        input: usize,
        rows: Arrow<RecordBatch>,
    ) -> PyResult<(Vec<u8>, i64, u64, [i64; 2])> {
        let moved = detached(py, || self.0.advance(clocks, input, &rows.0))?;
        Ok((moved.clocks, moved.latest, moved.late, moved.cutoffs))
    }
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{Plan, Run};
}
