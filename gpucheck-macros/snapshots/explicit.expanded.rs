fn each_macro() -> Result<()> {
    let () = match gpucheck::__private::check(
        gpucheck::__private::Named,
        unsafe { cuInit(0) },
        {
            enum __Here {}
            &gpucheck::__private::Site(
                "cuInit(0)",
                "driver named",
                ::core::line!(),
                ::core::column!(),
                gpucheck::__private::Scope(
                    ::core::file!(),
                    gpucheck::__private::type_name::<__Here>,
                    &[],
                ),
            )
        },
    ) {
        gpucheck::__private::Ok(__value) => __value,
        gpucheck::__private::Err(__error) => {
            return gpucheck::__private::Err(gpucheck::__private::From::from(__error));
        }
    };
    let result = match gpucheck::__private::check(
        gpucheck::__private::Watched(gpucheck::__private::Typed, ()),
        (
            match &stream {
                __receiver => {
                    gpucheck::__private::Receiver(__receiver)
                        .begin(gpucheck::__private::Begin::Sync)
                }
            },
            stream.synchronize(),
        )
            .1,
        {
            enum __Here {}
            &gpucheck::__private::Site(
                "stream.synchronize()",
                "driver method begins",
                ::core::line!(),
                ::core::column!(),
                gpucheck::__private::Scope(
                    ::core::file!(),
                    gpucheck::__private::type_name::<__Here>,
                    &[],
                ),
            )
        },
    ) {
        gpucheck::__private::Ok(__value) => gpucheck::__private::Ok(__value),
        gpucheck::__private::Err(__error) => {
            gpucheck::__private::Err(
                gpucheck::__private::with_message(
                    __error,
                    ::core::format_args!("layer {i}"),
                ),
            )
        }
    };
    let context = match gpucheck::__private::check(
        gpucheck::__private::Typed,
        CudaContext::new(0),
        {
            enum __Here {}
            &gpucheck::__private::Site(
                "CudaContext::new(0)",
                "",
                ::core::line!(),
                ::core::column!(),
                gpucheck::__private::Scope(
                    ::core::file!(),
                    gpucheck::__private::type_name::<__Here>,
                    &[],
                ),
            )
        },
    ) {
        gpucheck::__private::Ok(__value) => __value,
        gpucheck::__private::Err(__error) => gpucheck::__private::give_up(__error),
    };
    gpucheck::__private::check_launcher(
        gpucheck::__private::Launcher::listen(
            gpucheck::__private::explicit_stream(
                gpucheck::__private::Begin::Launch,
                &(s),
            ),
        ),
        unsafe { stencil(n) },
        {
            enum __Here {}
            &gpucheck::__private::Site(
                "stencil(n)",
                "runtime launch begins",
                ::core::line!(),
                ::core::column!(),
                gpucheck::__private::Scope(
                    ::core::file!(),
                    gpucheck::__private::type_name::<__Here>,
                    &[],
                ),
            )
        },
    )?;
    Ok(())
}
