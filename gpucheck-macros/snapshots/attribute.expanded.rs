fn raw(bytes: usize) -> Result<CUdeviceptr> {
    use ::gpucheck::__private::{self as __gpucheck, fallbacks::*};
    enum __Here {}
    const __SITES: &__gpucheck::Function = &__gpucheck::Function {
        file: ::core::file!(),
        item_inside: __gpucheck::type_name::<__Here>,
        sites: &[
            (
                "cuMemAlloc_v2(&mut p, bytes)",
                ::core::line!(),
                ::core::column!(),
                1107689478,
            ),
            (
                "cuMemsetD8Async(p, 0, bytes, stream)",
                ::core::line!(),
                ::core::column!(),
                18281792514,
            ),
            ("cuStreamQuery(stream)", ::core::line!(), ::core::column!(), 5112329),
            ("cuMemFree_v2(old)", ::core::line!(), ::core::column!(), 36045325),
        ],
        options: __gpucheck::NO_OPTIONS,
    };
    let mut __guard = __gpucheck::ConversionGuard::NONE;
    let __path = __gpucheck::ReturnPath::<Result<CUdeviceptr>>::NONE
        .__or_driver_error()
        .__or_gpucheck_error();
    let mut p = 0;
    unsafe {
        ({
            let mut __call = __gpucheck::call_at(__SITES, 0u32);
            match __gpucheck::Returned(
                    cuMemAlloc_v2(
                        __call.__untyped.__operand(&mut p, 0u8),
                        __call.__untyped.__last_operand(bytes, 1u8),
                    ),
                )
                .__check_dropped_status(&mut __call, __path)
            {
                __gpucheck::Go(__value) => __value,
                __gpucheck::Stop(__error) => return __path.carry(__error),
            }
        });
        (__gpucheck::TriedResult(
                ({
                    let mut __call = __gpucheck::call_at(__SITES, 1u32);
                    __gpucheck::Returned(
                            cuMemsetD8Async(
                                __call.__untyped.__operand(p, 0u8),
                                0,
                                __call.__untyped.__operand(bytes, 1u8),
                                __call.__untyped.__last_operand(stream, 2u8),
                            ),
                        )
                        .__check_converted_status(&mut __call, &mut __guard)
                })
                    .result(),
                __path,
            )
            .__take_report(&mut __guard))?;
        let status = ({
            let mut __call = __gpucheck::call_at(__SITES, 2u32);
            __gpucheck::Returned(
                    cuStreamQuery(__call.__untyped.__last_operand(stream, 0u8)),
                )
                .__read_status()
                .check(&mut __call)
        });
        let _ = ({
            let mut __call = __gpucheck::call_at(__SITES, 3u32);
            __gpucheck::Returned(cuMemFree_v2(__call.__untyped.__last_operand(old, 0u8)))
                .__read_status()
                .check(&mut __call)
        });
    }
    Ok(p)
}
fn safe(stream: &Arc<CudaStream>) -> anyhow::Result<()> {
    use ::gpucheck::__private::{self as __gpucheck, fallbacks::*};
    enum __Here {}
    const __SITES: &__gpucheck::Function = &__gpucheck::Function {
        file: ::core::file!(),
        item_inside: __gpucheck::type_name::<__Here>,
        sites: &[
            (
                "stream.alloc_zeros::<f32>(n)",
                ::core::line!(),
                ::core::column!(),
                25166904,
            ),
            (
                "stream.launch_builder(&f).arg(&buffer).launch(cfg)",
                ::core::line!(),
                ::core::column!(),
                46270001,
            ),
        ],
        options: __gpucheck::NO_OPTIONS,
    };
    let mut __room = __gpucheck::Room::EMPTY;
    let mut __guard = __gpucheck::ConversionGuard::NONE;
    let __path = __gpucheck::ReturnPath::<anyhow::Result<()>>::NONE
        .__or_gpucheck_error();
    let buffer = ({
        let mut __call = __gpucheck::GuardedCall::new(&mut __room, (__SITES, 0u32));
        let __receiver = match &stream {
            __place => __gpucheck::Receiver(__place).__look(&mut __call),
        };
        match __gpucheck::Returned(
                __gpucheck::new_buffer(
                    stream.alloc_zeros::<f32>(__call.__last_operand(n, 0u8)),
                    0,
                    &mut __call,
                ),
            )
            .__read_result()
            .check_tried(&mut *__call, __path, &mut __guard)
        {
            __gpucheck::Go(__value) => __path.question_mark(&__value).__operand(__value),
            __gpucheck::Stop(__error) => return __path.carry(__error),
        }
    })?;
    unsafe {
        ({
            let mut __call = __gpucheck::GuardedCall::new(&mut __room, (__SITES, 1u32));
            let mut __arguments = __gpucheck::Arguments::room::<1usize>();
            let mut __arguments = __gpucheck::Arguments::new(&mut __arguments);
            let __receiver;
            __gpucheck::Returned(
                    ('__launch: {
                        (match (stream
                            .launch_builder(&f)
                            .arg(
                                (__gpucheck::note_argument)(
                                    &buffer,
                                    0,
                                    "&buffer",
                                    &mut __arguments,
                                ),
                            ))
                        {
                            __passing => {
                                (
                                    {
                                        __receiver = __gpucheck::Receiver(&__passing)
                                            .__look_at_builder(&mut __call, &__arguments);
                                    },
                                    __passing,
                                )
                                    .1
                            }
                        })
                            .launch({
                                if let __gpucheck::Some(__refusal) = __call.__refusal() {
                                    break '__launch __refusal;
                                }
                                __call.__last_operand(cfg, 0u8)
                            })
                    }),
                )
                .__read_result()
                .check(&mut *__call)
        })
    }
        .unwrap();
    Ok(())
}
unsafe fn with_options() {
    use my::gpucheck::__private::{self as __gpucheck, fallbacks::*};
    enum __Here {}
    const __SITES: &__gpucheck::Function = &__gpucheck::Function {
        file: ::core::file!(),
        item_inside: __gpucheck::type_name::<__Here>,
        sites: &[
            ("ffi::stencil(grid)", ::core::line!(), ::core::column!(), 135233),
            ("pointer_to_function(1)", ::core::line!(), ::core::column!(), 176208),
        ],
        options: &__gpucheck::Options {
            allowed: &[__gpucheck::statuses::cudaErrorNotReady],
            reports_and_goes_on: true,
            no_sync: true,
            ..*__gpucheck::NO_OPTIONS
        },
    };
    let mut __room = __gpucheck::Room::EMPTY;
    __gpucheck::identity({
        let mut __call = __gpucheck::GuardedCall::new(&mut __room, (__SITES, 0u32));
        __gpucheck::begin((), &mut __call);
        __gpucheck::Returned(ffi::stencil(grid)).__read_status().check(&mut *__call)
    });
    __gpucheck::identity(
        __gpucheck::Returned(pointer_to_function(1)).read_any(0).check((__SITES, 1u32)),
    );
}
unsafe fn other_bindings() {
    use ::gpucheck::__private::{self as __gpucheck, fallbacks::*};
    enum __Here {}
    const __SITES: &__gpucheck::Function = &__gpucheck::Function {
        file: ::core::file!(),
        item_inside: __gpucheck::type_name::<__Here>,
        sites: &[("gpuSetDevice(0)", ::core::line!(), ::core::column!(), 180224)],
        options: &__gpucheck::Options {
            statuses: &[
                __gpucheck::ForeignStatus::new(
                    __gpucheck::Library::Hip,
                    |status: hip::hipError_t| status as i32,
                ),
            ],
            ..*__gpucheck::NO_OPTIONS
        },
    };
    (__gpucheck::Compared::<
        hip::hipError_t,
        _,
    >::new(__gpucheck::Returned(gpuSetDevice(0)))
        .__mark()
        .__read_status_or_warn()
        .check((__SITES, 0u32)));
}
