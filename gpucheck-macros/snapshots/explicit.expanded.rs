fn each_macro() -> Result<()> {
    let () = gpucheck::__private::check_c_function(
        unsafe { cuInit(0) },
        {
            enum __Here {}
            (&gpucheck::__private::Function {
                file: ::core::file!(),
                item_inside: gpucheck::__private::type_name::<__Here>,
                sites: &[("cuInit(0)", ::core::line!(), ::core::column!(), 395264)],
                options: gpucheck::__private::NO_OPTIONS,
            })
                .__only_site()
        },
    );
    let result = match ({
        let mut __room = gpucheck::__private::Room::EMPTY;
        let mut __call = gpucheck::__private::GuardedCall::new(
            &mut __room,
            {
                enum __Here {}
                (&gpucheck::__private::Function {
                    file: ::core::file!(),
                    item_inside: gpucheck::__private::type_name::<__Here>,
                    sites: &[
                        (
                            "stream.synchronize()",
                            ::core::line!(),
                            ::core::column!(),
                            2105,
                        ),
                    ],
                    options: gpucheck::__private::NO_OPTIONS,
                })
                    .__only_site()
            },
        );
        {
            let __receiver = match &stream {
                __place => gpucheck::__private::Receiver(__place).__look(&mut __call),
            };
            gpucheck::__private::begin((), &mut __call);
            gpucheck::__private::check(stream.synchronize(), &mut *__call)
        }
    }) {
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
    let context = ({
        let mut __room = gpucheck::__private::Room::EMPTY;
        let mut __call = gpucheck::__private::GuardedCall::new(
            &mut __room,
            {
                enum __Here {}
                (&gpucheck::__private::Function {
                    file: ::core::file!(),
                    item_inside: gpucheck::__private::type_name::<__Here>,
                    sites: &[
                        (
                            "CudaContext::new(0)",
                            ::core::line!(),
                            ::core::column!(),
                            48236576,
                        ),
                    ],
                    options: gpucheck::__private::NO_OPTIONS,
                })
                    .__only_site()
            },
        );
        gpucheck::__private::check(
            CudaContext::new(__call.__last_operand(0, 0u8)),
            &mut *__call,
        )
    });
    ({
        let mut __room = gpucheck::__private::Room::EMPTY;
        let mut __call = gpucheck::__private::GuardedCall::new(
            &mut __room,
            {
                enum __Here {}
                (&gpucheck::__private::Function {
                    file: ::core::file!(),
                    item_inside: gpucheck::__private::type_name::<__Here>,
                    sites: &[("stencil(n)", ::core::line!(), ::core::column!(), 137281)],
                    options: gpucheck::__private::NO_OPTIONS,
                })
                    .__only_site()
            },
        );
        __call.__untyped.__stream_option(&(s));
        unsafe {
            {
                gpucheck::__private::begin((), &mut __call);
                gpucheck::__private::check_launcher(stencil(n), &mut *__call)
                    .map(::core::mem::drop)
            }
        }
    })?;
    Ok(())
}
