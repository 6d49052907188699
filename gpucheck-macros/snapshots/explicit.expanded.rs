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
        gpucheck::__private::Ok(value) => value,
        gpucheck::__private::Err(error) => {
            return gpucheck::__private::Err(gpucheck::__private::From::from(error));
        }
    };
    let result = match gpucheck::__private::check(
        gpucheck::__private::Watched(gpucheck::__private::Typed, ()),
        (
            match &stream {
                receiver => {
                    gpucheck::__private::Receiver(receiver)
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
        gpucheck::__private::Ok(value) => gpucheck::__private::Ok(value),
        gpucheck::__private::Err(error) => {
            gpucheck::__private::Err(
                gpucheck::__private::with_message(
                    error,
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
        gpucheck::__private::Ok(value) => value,
        gpucheck::__private::Err(error) => gpucheck::__private::give_up(error),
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
