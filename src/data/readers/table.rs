//! A view of numbers in rows and columns, however the file stores them.

use super::number::Number;

/// Names a cell as the file's user would, from its row and column in the file.
pub type Place<'a> = &'a dyn Fn(usize, usize) -> String;

#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub rows: usize,
    pub columns: usize,
    bytes: &'a [u8],
    number: Number,
    /// Values from one row, and from one column, to the next.
    strides: [usize; 2],
    place: Place<'a>,
    transposed: bool,
}

impl<'a> Table<'a> {
    pub fn new(bytes: &'a [u8], number: Number, shape: [usize; 2], strides: [usize; 2]) -> Self {
        let ([rows, columns], place) = (shape, &|row, column| format!("[{row}, {column}]"));
        Self { rows, columns, bytes, number, strides, place, transposed: false }
    }

    /// Row by row.
    pub fn of(values: &'a [f64], columns: usize, place: Place<'a>) -> Self {
        let shape = [values.len() / columns, columns];
        Self {
            place,
            ..Self::new(bytemuck::cast_slice(values), Number::NATIVE, shape, [columns, 1])
        }
    }

    pub fn transposed(self) -> Self {
        let (rows, columns, [down, across]) = (self.columns, self.rows, self.strides);
        Self { rows, columns, strides: [across, down], transposed: !self.transposed, ..self }
    }

    pub fn place(&self, row: usize, column: usize) -> String {
        if self.transposed { (self.place)(column, row) } else { (self.place)(row, column) }
    }

    /// Calls `visit` with short runs of values in order, each with its row and first column.
    pub fn runs<E>(
        &self,
        mut visit: impl FnMut(usize, usize, &[f64]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut buffer = [0.0; 256];
        for row in 0..self.rows {
            for column in (0..self.columns).step_by(buffer.len()) {
                let run = &mut buffer[..(self.columns - column).min(256)];
                let start = (row * self.strides[0] + column * self.strides[1]) * self.number.size;
                self.number.decode(&self.bytes[start..], self.strides[1], run);
                visit(row, column, run)?;
            }
        }
        Ok(())
    }

    pub fn column(&self, column: usize) -> Vec<f64> {
        let mut values = vec![0.0; self.rows];
        let bytes = &self.bytes[column * self.strides[1] * self.number.size..];
        self.number.decode(bytes, self.strides[0], &mut values);
        values
    }

    /// The values row by row, if the file stores them as unsigned bytes.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        let [down, across] = self.strides;
        (self.number == Number::BYTE).then(|| {
            if [down, across] == [self.columns, 1] {
                return self.bytes[..self.rows * self.columns].to_vec();
            }
            let mut bytes = Vec::with_capacity(self.rows * self.columns);
            for row in (0..self.rows).map(|row| &self.bytes[row * down..]) {
                match across {
                    1 => bytes.extend_from_slice(&row[..self.columns]),
                    _ => bytes.extend(row.iter().step_by(across).take(self.columns)),
                }
            }
            bytes
        })
    }
}
