fn raw(bytes: usize) -> Result<CUdeviceptr> {
    use ::gpucheck::__private::{self as __gpucheck, fallbacks::*};
    enum __Here {}
    const __SITE: __gpucheck::Site = __gpucheck::Site {
        file: ::core::file!(),
        item_inside: __gpucheck::type_name::<__Here>,
        ..__gpucheck::Site::BLANK
    };
    let __path = __gpucheck::ReturnPath::<Result<CUdeviceptr>>::NONE
        .__or_driver_error()
        .__or_gpucheck_error();
    let mut p = 0;
    unsafe {
        ({
            let mut __call = __gpucheck::Call::without_drop(
                &__gpucheck::Site {
                    call: "cuMemAlloc_v2(&mut p, bytes)",
                    line: ::core::line!(),
                    column: ::core::column!(),
                    library: __gpucheck::Library::Driver,
                    driver_function: "cuMemAlloc_v2",
                    callee: __gpucheck::Callee::CFunction,
                    role: __gpucheck::Role::Allocate,
                    result_use: __gpucheck::ResultUse::Dropped,
                    is_unsafe: true,
                    notes: 2,
                    ..__SITE
                },
            );
            match __gpucheck::Returned(
                    cuMemAlloc_v2(__call.__place(&mut p), __call.__bytes(bytes)),
                )
                .__read_status_or_warn()
                .check_or_return(&mut *__call, __path)
            {
                __gpucheck::Go(__value) => __value,
                __gpucheck::Stop(__error) => return __path.carry(__error),
            }
        });
        ({
            let mut __offer = __gpucheck::Offer::NONE;
            ({
                let mut __call = __gpucheck::Call::without_drop(
                    &__gpucheck::Site {
                        call: "cuMemsetD8Async(p, 0, bytes, stream)",
                        line: ::core::line!(),
                        column: ::core::column!(),
                        library: __gpucheck::Library::Driver,
                        driver_function: "cuMemsetD8Async",
                        callee: __gpucheck::Callee::CFunction,
                        role: __gpucheck::Role::Enqueue,
                        result_use: __gpucheck::ResultUse::Tried,
                        is_unsafe: true,
                        notes: 3,
                        ..__SITE
                    },
                );
                match __gpucheck::Returned(
                        cuMemsetD8Async(
                                __call.__destination(p),
                                0,
                                __call.__bytes(bytes),
                                __call.__stream(stream),
                            )
                            .result(),
                    )
                    .__read_status()
                    .check_tried(&mut *__call, __path, &mut __offer)
                {
                    __gpucheck::Go(__value) => {
                        __path.question_mark(&__value).__operand(__value)
                    }
                    __gpucheck::Stop(__error) => return __path.carry(__error),
                }
            })?
        });
        let status = ({
            let mut __call = __gpucheck::Call::without_drop(
                &__gpucheck::Site {
                    call: "cuStreamQuery(stream)",
                    line: ::core::line!(),
                    column: ::core::column!(),
                    library: __gpucheck::Library::Driver,
                    driver_function: "cuStreamQuery",
                    callee: __gpucheck::Callee::CFunction,
                    role: __gpucheck::Role::Wait,
                    is_unsafe: true,
                    notes: 1,
                    ..__SITE
                },
            );
            __gpucheck::Returned(cuStreamQuery(__call.__stream(stream)))
                .__read_status()
                .check(&mut *__call)
        });
        let _ = ({
            let mut __call = __gpucheck::Call::without_drop(
                &__gpucheck::Site {
                    call: "cuMemFree_v2(old)",
                    line: ::core::line!(),
                    column: ::core::column!(),
                    library: __gpucheck::Library::Driver,
                    driver_function: "cuMemFree_v2",
                    callee: __gpucheck::Callee::CFunction,
                    role: __gpucheck::Role::Release,
                    result_use: __gpucheck::ResultUse::Discarded,
                    is_unsafe: true,
                    notes: 1,
                    ..__SITE
                },
            );
            __gpucheck::Returned(cuMemFree_v2(__call.__freed(old)))
                .__read_status()
                .check(&mut *__call)
        });
    }
    Ok(p)
}
fn safe(stream: &Arc<CudaStream>) -> anyhow::Result<()> {
    use ::gpucheck::__private::{self as __gpucheck, fallbacks::*};
    enum __Here {}
    const __SITE: __gpucheck::Site = __gpucheck::Site {
        file: ::core::file!(),
        item_inside: __gpucheck::type_name::<__Here>,
        ..__gpucheck::Site::BLANK
    };
    let __path = __gpucheck::ReturnPath::<anyhow::Result<()>>::NONE
        .__or_gpucheck_error();
    let buffer = ({
        let mut __offer = __gpucheck::Offer::NONE;
        ({
            let mut __call = __gpucheck::Call::new(
                &__gpucheck::Site {
                    call: "stream.alloc_zeros::<f32>(n)",
                    line: ::core::line!(),
                    column: ::core::column!(),
                    library: __gpucheck::Library::Driver,
                    callee: __gpucheck::Callee::CudarcMethod,
                    role: __gpucheck::Role::AllocateFilled,
                    result_use: __gpucheck::ResultUse::Tried,
                    notes: 2,
                    ..__SITE
                },
            );
            let __receiver = match &stream {
                __place => __gpucheck::Receiver(__place).__note(&mut __call),
            };
            match __gpucheck::Returned(
                    __gpucheck::Notes::buffer(
                        stream.alloc_zeros::<f32>(__call.__elements(n)),
                        0,
                        &mut __call,
                    ),
                )
                .__read_result()
                .check_tried(&mut __call, __path, &mut __offer)
            {
                __gpucheck::Go(__value) => {
                    __path.question_mark(&__value).__operand(__value)
                }
                __gpucheck::Stop(__error) => return __path.carry(__error),
            }
        })?
    });
    unsafe {
        ({
            let mut __call = __gpucheck::Call::new(
                &__gpucheck::Site {
                    call: "stream.launch_builder(&f).arg(&buffer).launch(cfg)",
                    line: ::core::line!(),
                    column: ::core::column!(),
                    library: __gpucheck::Library::Driver,
                    callee: __gpucheck::Callee::CudarcMethod,
                    role: __gpucheck::Role::Launch,
                    result_use: __gpucheck::ResultUse::Escalated,
                    is_unsafe: true,
                    notes: 1,
                    ..__SITE
                },
            );
            let mut __builder = __gpucheck::Builder::UNKNOWN;
            let __receiver;
            __gpucheck::Returned(
                    ('__launch: {
                        (match ((
                            match &stream {
                                __place => {
                                    __gpucheck::Receiver(__place).__note_builder(&mut __builder)
                                }
                            },
                            stream.launch_builder(__builder.__function(&f)),
                        )
                            .1
                            .arg(
                                <__gpucheck::Builder>::argument(
                                    &buffer,
                                    "&buffer",
                                    &mut __builder,
                                ),
                            ))
                        {
                            __passing => {
                                (
                                    __receiver = __gpucheck::Receiver(&__passing)
                                        .__note_launch(&mut __call, &__builder),
                                    __passing,
                                )
                                    .1
                            }
                        })
                            .launch({
                                if let __gpucheck::Some(__refusal) = __call.__refusal() {
                                    break '__launch __refusal;
                                }
                                __gpucheck::Notes::shape(cfg, 0usize, &mut __call)
                            })
                    }),
                )
                .__read_result()
                .check(&mut __call)
        })
    }
        .unwrap();
    Ok(())
}
unsafe fn with_options() {
    use my::gpucheck::__private::{self as __gpucheck, fallbacks::*};
    enum __Here {}
    const __SITE: __gpucheck::Site = __gpucheck::Site {
        file: ::core::file!(),
        item_inside: __gpucheck::type_name::<__Here>,
        allowed: &[__gpucheck::statuses::cudaErrorNotReady],
        reports_and_goes_on: true,
        no_sync: true,
        ..__gpucheck::Site::BLANK
    };
    __gpucheck::identity({
        let mut __call = __gpucheck::Call::new(
            &__gpucheck::Site {
                call: "ffi::stencil(grid)",
                line: ::core::line!(),
                column: ::core::column!(),
                library: __gpucheck::Library::Runtime,
                callee: __gpucheck::Callee::Launcher,
                role: __gpucheck::Role::Launch,
                result_use: __gpucheck::ResultUse::Dropped,
                is_unsafe: true,
                notes: 1,
                ..__SITE
            },
        );
        __call.__last_argument(());
        __gpucheck::Returned(ffi::stencil(grid)).__read_status().check(&mut __call)
    });
    __gpucheck::identity(
        __gpucheck::Returned(pointer_to_function(1))
            .read_any(0)
            .check(
                &__gpucheck::Site {
                    call: "pointer_to_function(1)",
                    line: ::core::line!(),
                    column: ::core::column!(),
                    result_use: __gpucheck::ResultUse::Dropped,
                    ..__SITE
                },
            ),
    );
}
unsafe fn other_bindings() {
    use ::gpucheck::__private::{self as __gpucheck, fallbacks::*};
    enum __Here {}
    const __SITE: __gpucheck::Site = __gpucheck::Site {
        file: ::core::file!(),
        item_inside: __gpucheck::type_name::<__Here>,
        statuses: &[
            __gpucheck::ForeignStatus::new(
                __gpucheck::Library::Hip,
                |status: hip::hipError_t| status as i32,
            ),
        ],
        ..__gpucheck::Site::BLANK
    };
    (__gpucheck::Compared::<
        hip::hipError_t,
        _,
    >::new(__gpucheck::Returned(gpuSetDevice(0)))
        .__mark()
        .__read_status_or_warn()
        .check(
            &__gpucheck::Site {
                call: "gpuSetDevice(0)",
                line: ::core::line!(),
                column: ::core::column!(),
                library: __gpucheck::Library::Hip,
                callee: __gpucheck::Callee::CFunction,
                result_use: __gpucheck::ResultUse::Dropped,
                ..__SITE
            },
        ));
}
