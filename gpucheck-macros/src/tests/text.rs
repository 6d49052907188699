#[test]
fn calls_read_as_rustfmt_writes_them() {
    for source in [
        "cuMemAlloc_v2(&mut p, 1 << 40)",
        "cuMemcpyHtoD_v2(p, data.as_ptr().cast(), size_of_val(data))",
        "stream.alloc_zeros::<Vec<u8>>(n * 2 - 1)",
        "f(&*p, -1, !done, a && b, &raw mut x, p as *const u8 as *mut _)",
        "sys::cuInit(flags[0], &xs[1..n], (x,), a >> 2, b <= c)",
        "self.stream()?.launch_builder(&f).arg(&mut out).launch(cfg)",
        "g(|x| x + 1, move || 2, vec![1, 2], Dim { x: 1, y }, c\"name\")",
        "(self.api.free)(<T as Default>::default())",
    ] {
        assert_eq!(crate::text::of(&syn::parse_str::<syn::Expr>(source).unwrap()), source);
    }
}

#[test]
fn a_call_on_many_lines_becomes_one() {
    let call: syn::Expr = syn::parse_str("f(\n    a, // why\n    b,\n)").unwrap();
    assert_eq!(crate::text::of(&call), "f(a, b)");
}

#[test]
fn a_very_long_call_is_cut() {
    let call: syn::Expr = syn::parse_str(&format!("f(\"{}\")", "é".repeat(1000))).unwrap();
    let text = crate::text::of(&call);
    assert!(text.ends_with('…') && text.chars().count() == 241, "{text}");
}
