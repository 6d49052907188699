//! Arguments that do not fit their kernel.

use crate::report::amounts::counted;
use crate::track::arguments::{Misfit, Mismatch, Value};

pub(super) fn lines(mismatch: &Mismatch, was_launched: bool) -> Vec<String> {
    const MOST_SIZES: usize = 32;
    let sizes = &mismatch.parameters.sizes;
    let given = mismatch.given;
    let mut lines = Vec::new();
    if given != sizes.len() {
        let missing =
            if mismatch.is_short() { format!(": nothing is given as argument {}", given + 1) } else { String::new() };
        lines.push(format!(
            "the kernel takes {}, and the launch gives {given}{missing}",
            counted(sizes.len(), "argument")
        ));
    }
    if let Some(argument) = &mismatch.misfit {
        lines.push(misfit(argument, sizes.get(argument.position)));
    }
    if !sizes.is_empty() {
        let more = if sizes.len() > MOST_SIZES { ", …" } else { "" };
        let sizes = sizes.iter().take(MOST_SIZES).map(u16::to_string).collect::<Vec<_>>().join(", ");
        lines.push(format!("the kernel's parameters have these sizes in bytes: {sizes}{more}"));
    }
    lines.push(if was_launched { "the launch went on all the same" } else { "the launch was not made" }.into());
    lines
}

fn misfit(argument: &Misfit, parameter_size: Option<&u16>) -> String {
    let text = if argument.text.is_empty() { String::new() } else { format!(", `{}`,", argument.text) };
    let size = counted(argument.size, "byte");
    let given = match argument.value {
        Value::Integer(integer) => format!("an integer of {size} with the value {integer}"),
        Value::Float => format!("a float of {size}"),
        Value::Address => format!("an address of {size}"),
        Value::Other => format!("a value of {size}"),
    };
    let taken = parameter_size.map_or("no parameter".into(), |&size| counted(size.into(), "byte"));
    format!("argument {}{text} is {given}, and the kernel has {taken} there", argument.position + 1)
}
