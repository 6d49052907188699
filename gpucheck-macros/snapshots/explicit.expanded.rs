fn each_macro() -> Result<()> {
    let () = match gpucheck::__private::Explicit::check_c_function(
        unsafe { cuInit(0) },
        {
            enum __Here {}
            const __SITE: gpucheck::__private::Site = gpucheck::__private::Site {
                file: ::core::file!(),
                item_inside: gpucheck::__private::type_name::<__Here>,
                ..gpucheck::__private::Site::BLANK
            };
            gpucheck::__private::Site {
                call: "cuInit(0)",
                line: ::core::line!(),
                column: ::core::column!(),
                library: gpucheck::__private::Library::Driver,
                driver_function: "cuInit",
                callee: gpucheck::__private::Callee::CFunction,
                ..__SITE
            }
                .__with_caller()
        },
    ) {
        gpucheck::__private::Ok(__value) => __value,
        gpucheck::__private::Err(__error) => {
            return gpucheck::__private::Err(gpucheck::__private::From::from(__error));
        }
    };
    let result = match ({
        let mut __call = gpucheck::__private::Call::new({
            enum __Here {}
            const __SITE: gpucheck::__private::Site = gpucheck::__private::Site {
                file: ::core::file!(),
                item_inside: gpucheck::__private::type_name::<__Here>,
                ..gpucheck::__private::Site::BLANK
            };
            gpucheck::__private::Site {
                call: "stream.synchronize()",
                line: ::core::line!(),
                column: ::core::column!(),
                library: gpucheck::__private::Library::Driver,
                callee: gpucheck::__private::Callee::CudarcMethod,
                role: gpucheck::__private::Role::Wait,
                notes: 1,
                ..__SITE
            }
                .__with_caller()
        });
        let __receiver = match &stream {
            __place => gpucheck::__private::Receiver(__place).__note(&mut __call),
        };
        gpucheck::__private::Explicit::check(stream.synchronize(), &mut __call)
    }) {
        gpucheck::__private::Ok(__value) => gpucheck::__private::Ok(__value),
        gpucheck::__private::Err(__error) => {
            gpucheck::__private::Err(
                gpucheck::__private::Explicit::with_message(
                    __error,
                    ::core::format_args!("layer {i}"),
                ),
            )
        }
    };
    let context = match ({
        let mut __call = gpucheck::__private::Call::new({
            enum __Here {}
            const __SITE: gpucheck::__private::Site = gpucheck::__private::Site {
                file: ::core::file!(),
                item_inside: gpucheck::__private::type_name::<__Here>,
                ..gpucheck::__private::Site::BLANK
            };
            gpucheck::__private::Site {
                call: "CudaContext::new(0)",
                line: ::core::line!(),
                column: ::core::column!(),
                library: gpucheck::__private::Library::Driver,
                callee: gpucheck::__private::Callee::CudarcFunction,
                notes: 1,
                ..__SITE
            }
                .__with_caller()
        });
        gpucheck::__private::Explicit::check(
            CudaContext::new(__call.__device(0)),
            &mut __call,
        )
    }) {
        gpucheck::__private::Ok(__value) => __value,
        gpucheck::__private::Err(__error) => {
            gpucheck::__private::Explicit::give_up(__error)
        }
    };
    ({
        let mut __call = gpucheck::__private::Call::new({
            enum __Here {}
            const __SITE: gpucheck::__private::Site = gpucheck::__private::Site {
                file: ::core::file!(),
                item_inside: gpucheck::__private::type_name::<__Here>,
                ..gpucheck::__private::Site::BLANK
            };
            gpucheck::__private::Site {
                call: "stencil(n)",
                line: ::core::line!(),
                column: ::core::column!(),
                library: gpucheck::__private::Library::Runtime,
                callee: gpucheck::__private::Callee::Launcher,
                role: gpucheck::__private::Role::Launch,
                is_unsafe: true,
                notes: 1,
                ..__SITE
            }
                .__with_caller()
        });
        __call.__stream_option(&(s));
        gpucheck::__private::Explicit::check_launcher(unsafe { stencil(n) }, &mut __call)
            .map(::core::mem::drop)
    })?;
    Ok(())
}
