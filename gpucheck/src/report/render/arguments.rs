//! Arguments that do not fit their kernel.

use super::counted;
use crate::track::arguments::{Argument, Mismatch, Value};

pub(super) fn lines(mismatch: &Mismatch, was_launched: bool) -> Vec<String> {
    let Mismatch { parameters, given, misfit } = mismatch;
    let count = (*given != parameters.count).then(|| {
        let missing =
            if mismatch.is_short() { format!(": nothing is given as argument {}", given + 1) } else { String::new() };
        format!("the kernel takes {}, and the launch gives {given}{missing}", counted(parameters.count, "argument"))
    });
    let misfit = misfit.map(|(position, argument)| self::misfit(position, &argument, parameters.sizes().get(position)));
    let mut lines: Vec<_> = count.into_iter().chain(misfit).collect();
    if let sizes @ [_, ..] = parameters.sizes() {
        let more = if sizes.len() < parameters.count { ", …" } else { "" };
        let sizes = sizes.iter().map(u16::to_string).collect::<Vec<_>>().join(", ");
        lines.push(format!("the kernel's parameters have these sizes in bytes: {sizes}{more}"));
    }
    lines.push(if was_launched { "the launch went on all the same" } else { "the launch was not made" }.into());
    lines
}

fn misfit(position: usize, argument: &Argument, parameter_size: Option<&u16>) -> String {
    let text = if argument.text.is_empty() { String::new() } else { format!(", `{}`,", argument.text) };
    let size = counted(argument.size, "byte");
    let given = match argument.value {
        Value::Integer(integer) => format!("an integer of {size} with the value {integer}"),
        Value::Float => format!("a float of {size}"),
        Value::Address => format!("an address of {size}"),
        Value::Other => format!("a value of {size}"),
    };
    let taken = parameter_size.map_or("no parameter".into(), |&size| counted(size.into(), "byte"));
    format!("argument {}{text} is {given}, and the kernel has {taken} there", position + 1)
}
