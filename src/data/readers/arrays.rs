//! The recordings among the named arrays of a NumPy, MATLAB or HDF5 file.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use super::file::{LazyReading, already_read, only, states_channels};
use super::labels::Labels;
use super::layout;
use super::number::Number;
use super::pulse_list::{self, Cells, Columns};
use super::table::Table;
use crate::data::error::{ParseError, ParseResult};
use crate::data::limits;
use crate::data::read_options::StackAxis;
use crate::data::{ReadOptions, Reading};

type Load = Box<dyn Fn() -> ParseResult<Vec<u8>> + Send + Sync>;

/// An array whose values are loaded when they are first needed.
pub struct Array {
    name: String,
    /// The length and the stride of each axis longer than 1.
    axes: Vec<(usize, usize)>,
    number: Number,
    pub size: u64,
    load: Load,
    bytes: OnceLock<ParseResult<Vec<u8>>>,
}

impl Array {
    pub fn new(
        name: String,
        shape: &[u64],
        column_major: bool,
        number: Number,
        load: Load,
    ) -> ParseResult<Self> {
        let size = shape.iter().fold(number.size as u64, |size, &side| size.saturating_mul(side));
        limits::check_bytes("claims", size)?;
        let mut sides: Vec<_> =
            shape.iter().filter(|&&side| side > 1 && size > 0).map(|&side| side as usize).collect();
        if !column_major {
            sides.reverse();
        }
        let mut axes: Vec<_> = sides
            .into_iter()
            .scan(1, |stride, side| Some((side, std::mem::replace(stride, *stride * side))))
            .collect();
        if !column_major {
            axes.reverse();
        }
        Ok(Self { name, axes, number, size, load, bytes: OnceLock::new() })
    }

    /// Without the struct or the group that holds it.
    fn own_name(&self) -> &str {
        self.name.rsplit(['.', '/']).next().unwrap_or_default()
    }

    fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.0).collect()
    }

    /// The table on two axes that starts at the `first`th value.
    fn table(&self, first: usize, [down, across]: [(usize, usize); 2]) -> ParseResult<Table<'_>> {
        let bytes = self.bytes.get_or_init(&self.load).as_ref().map_err(ParseError::clone)?;
        check_size(bytes.len() as u64, self.size)?;
        let bytes = &bytes[first * self.number.size..];
        Ok(Table::new(bytes, self.number, [down.0, across.0], [down.1, across.1]))
    }
}

pub fn check_size(found: u64, needed: u64) -> ParseResult<()> {
    let cause = || format!("it has {found} bytes of data, but its shape needs {needed}");
    if found == needed { Ok(()) } else { Err(ParseError::damaged(cause())) }
}

/// `usual` is the axis along which the format's users stack recordings, if they agree on one.
pub fn parts(
    mut arrays: Vec<Array>,
    usual: Option<StackAxis>,
    options: &ReadOptions,
) -> ParseResult<Vec<LazyReading>> {
    limits::check_bytes("unpacks to", arrays.iter().map(|array| array.size).sum())?;
    let described = |array: &Array| format!("{} {:?}", array.name, array.shape());
    let listed = |arrays: &[Array]| arrays.iter().take(8).map(described).join(", ");
    let mut unread = Vec::new();
    let mut keep = |arrays: &mut Vec<Array>, wanted: &dyn Fn(&Array) -> bool| {
        unread.extend(arrays.extract_if(.., |array| !wanted(array)).map(|array| array.name));
    };
    if let Some(name) =
        options.variable.as_ref().filter(|_| arrays.iter().any(|array| !array.name.is_empty()))
    {
        let cause = format!("it has no numeric variable {name:?}, but {}", listed(&arrays));
        let name = name.trim_start_matches('/');
        let is_exact = arrays.iter().any(|array| array.name == name);
        let is_inside = |array: &Array| {
            array.name.strip_prefix(name).is_some_and(|rest| rest.starts_with(['.', '/', '(', '{']))
        };
        keep(&mut arrays, &|array| {
            array.name == name || !is_exact && (array.own_name() == name || is_inside(array))
        });
        if arrays.is_empty() {
            return Err(ParseError::unstated(cause, "variable to the one with the recordings"));
        }
    }
    // Scalars and vectors beside a recording are its settings, axes or labels; and so are structs.
    keep(&mut arrays, &|array| !array.axes.is_empty());
    let is_table = |array: &Array| array.axes.len() > 1;
    let is_outermost =
        |array: &Array| is_table(array) && array.own_name() == array.name && array.size >= 1024;
    if arrays.iter().any(is_outermost) {
        keep(&mut arrays, &|array| is_table(array) && array.own_name() == array.name);
    } else if arrays.iter().any(is_table) {
        keep(&mut arrays, &is_table);
    }
    let more = if unread.len() > 8 { " and others" } else { "" };
    let note = (!unread.is_empty())
        .then(|| format!("not read: {}{more}", unread.iter().take(8).join(", ")));
    let noted = move |mut readings: Vec<Reading>| {
        readings.iter_mut().for_each(|reading| reading.notes.extend(note.clone()));
        readings
    };
    let names: Vec<_> = arrays.iter().map(Array::own_name).collect();
    if !arrays.iter().any(is_table) && Columns::named(&names, 0).is_complete() {
        return Ok(already_read(noted(pulses(&arrays, options)?)));
    }
    if arrays.is_empty() {
        let hint = "save each recording as an array of real numbers";
        return Err(ParseError::new("it holds no array of numbers", hint));
    }
    if arrays.iter().any(|array| array.shape() != arrays[0].shape()) {
        let cause = format!("it holds arrays of several shapes: {}", listed(&arrays));
        return Err(ParseError::unstated(cause, "variable to the one with the recordings"));
    }
    let stack = stack_axis(&arrays[0].shape(), usual, options)?;
    let count = stack.map_or(1, |axis| arrays[0].axes[axis].0);
    limits::check_count("recordings", count.saturating_mul(arrays.len()), limits::RECORDINGS)?;
    let (options, mut parts) = (Arc::new(options.clone()), Vec::<LazyReading>::new());
    for array in arrays.into_iter().map(Arc::new) {
        for index in 0..count {
            let (array, options, noted) = (array.clone(), options.clone(), noted.clone());
            if states_channels(&options) {
                parts.extend(already_read(noted(read(&array, stack, index, &options)?)));
            } else {
                parts.push(Box::new(move || only(noted(read(&array, stack, index, &options)?))));
            }
        }
    }
    Ok(parts)
}

fn stack_axis(
    shape: &[usize],
    usual: Option<StackAxis>,
    options: &ReadOptions,
) -> ParseResult<Option<usize>> {
    let &[first, middle, last] = shape else {
        let hint = "save one recording as a 2-D array, or a stack of them as a 3-D array";
        let refusal = ParseError::new(format!("its shape is {shape:?}"), hint);
        return if shape.len() < 3 { Ok(None) } else { Err(refusal) };
    };
    // How much a slice looks like a recording.
    let likeness = |rows: usize, columns: usize| {
        (layout::sure_sequence(rows, columns).is_some(), rows.min(columns) >= 16)
    };
    let likelier = match likeness(middle, last).cmp(&likeness(first, middle)) {
        std::cmp::Ordering::Greater => Some(StackAxis::First),
        std::cmp::Ordering::Less => Some(StackAxis::Last),
        std::cmp::Ordering::Equal => None,
    };
    // Many patterns, 1000 x 64 x 64, must not pass for 64 sequences: only a short axis overrules.
    let clear = likelier.filter(|_| {
        first.min(last) < 16
            || middle > limits::BINS
            || first > limits::BINS && options.kind.is_none() && usual.is_none()
    });
    match options.stack_axis.or(clear).or(usual) {
        Some(StackAxis::First) => Ok(Some(0)),
        Some(StackAxis::Last) => Ok(Some(2)),
        None => {
            let cause = format!("its shape {shape:?} could be {first} recordings or {last}");
            Err(ParseError::unstated(cause, "stack_axis = \"first\" or \"last\""))
        }
    }
}

fn read(
    array: &Array,
    stack: Option<usize>,
    index: usize,
    options: &ReadOptions,
) -> ParseResult<Vec<Reading>> {
    let mut axes = array.axes.clone();
    let first = stack.map_or(0, |axis| index * axes.remove(axis).1);
    let axes = [axes[0], axes.get(1).copied().unwrap_or((1, 1))];
    limits::check_count("values", axes[0].0 * axes[1].0, limits::VALUES)?;
    let mut labels = Labels::default();
    labels.notes.extend((!array.name.is_empty()).then(|| format!("variable {}", array.name)));
    labels.notes.extend(stack.map(|axis| format!("from axis {axis} of {:?}", array.shape())));
    layout::read(array.table(first, axes)?, labels, options)
}

/// A pulse list with a vector for each column.
fn pulses(vectors: &[Array], options: &ReadOptions) -> ParseResult<Vec<Reading>> {
    let names: Vec<_> = vectors.iter().map(Array::own_name).collect();
    let columns = Columns::named(&names, 0);
    let length = columns.amplitudes().map_or(0, |at| vectors[at].axes[0].0);
    let cells = |at: usize| {
        let (vector, axis) = (&vectors[at], vectors[at].axes[0]);
        limits::check_count("pulses", axis.0, limits::ROWS)?;
        if axis.0 != length {
            let cause =
                format!("{} has {} values, but there are {length} amplitudes", vector.name, axis.0);
            return Err(ParseError::new(cause, "save one value for each pulse in each vector"));
        }
        Ok(Cells::Numbers(vector.table(0, [axis, (1, 1)])?.column(0)))
    };
    pulse_list::read(columns, &cells, &|row, at| format!("{}[{row}]", names[at]), options)
}
