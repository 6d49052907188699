fn raw(bytes: usize) -> Result<CUdeviceptr> {
    use ::gpucheck::__private::{self as __gpucheck, fallbacks::*};
    enum __Here {}
    const __SCOPE: __gpucheck::Scope = __gpucheck::Scope(
        ::core::file!(),
        __gpucheck::type_name::<__Here>,
        &[],
    );
    let __exit = __gpucheck::Exit::<Result<CUdeviceptr>>::NEW.driver().whole();
    let mut p = 0;
    unsafe {
        (match __gpucheck::Call(
                __gpucheck::Named,
                cuMemAlloc_v2(&mut p, __gpucheck::size_argument(bytes)),
            )
            .stops(
                &__gpucheck::Site(
                    "cuMemAlloc_v2(&mut p, bytes)",
                    "driver named bytes dropped",
                    ::core::line!(),
                    ::core::column!(),
                    __SCOPE,
                ),
                __exit,
            )
        {
            __gpucheck::Go(__value) => __value,
            __gpucheck::Return(__error) => return __error,
        });
        (__gpucheck::Call(
                __gpucheck::Watched(__gpucheck::Named, ()),
                cuMemsetD8Async(
                        p,
                        0,
                        bytes,
                        __gpucheck::stream_argument(__gpucheck::Begin::Launch, stream),
                    )
                    .result(),
            )
            .tried(
                &__gpucheck::Site(
                    "cuMemsetD8Async(p, 0, bytes, stream)",
                    "driver named launch tried begins",
                    ::core::line!(),
                    ::core::column!(),
                    __SCOPE,
                ),
                __exit,
            )
            .fitted())?;
        let status = __gpucheck::Call(__gpucheck::Named, cuStreamQuery(stream))
            .seen(
                &__gpucheck::Site(
                    "cuStreamQuery(stream)",
                    "driver named",
                    ::core::line!(),
                    ::core::column!(),
                    __SCOPE,
                ),
            );
        let _ = __gpucheck::Call(__gpucheck::Named, cuMemFree_v2(old))
            .seen(
                &__gpucheck::Site(
                    "cuMemFree_v2(old)",
                    "driver named release discarded",
                    ::core::line!(),
                    ::core::column!(),
                    __SCOPE,
                ),
            );
    }
    Ok(p)
}
fn safe(stream: &Arc<CudaStream>) -> anyhow::Result<()> {
    use ::gpucheck::__private::{self as __gpucheck, fallbacks::*};
    enum __Here {}
    const __SCOPE: __gpucheck::Scope = __gpucheck::Scope(
        ::core::file!(),
        __gpucheck::type_name::<__Here>,
        &[],
    );
    let __exit = __gpucheck::Exit::<anyhow::Result<()>>::NEW.whole();
    let buffer = (__gpucheck::Call(
            __gpucheck::Watched(
                __gpucheck::Typed,
                match &stream {
                    __receiver => {
                        __gpucheck::Receiver(__receiver).begin(__gpucheck::Begin::Launch)
                    }
                },
            ),
            stream.alloc_zeros::<f32>(__gpucheck::size_argument(n)),
        )
        .tried(
            &__gpucheck::Site(
                "stream.alloc_zeros::<f32>(n)",
                "driver method elements launch tried begins",
                ::core::line!(),
                ::core::column!(),
                __SCOPE,
            ),
            __exit,
        )
        .fitted())?;
    unsafe {
        __gpucheck::Call(
                __gpucheck::Watched(__gpucheck::Typed, ()),
                (match ((
                    match &stream {
                        __receiver => __gpucheck::Receiver(__receiver).builds(),
                    },
                    stream.launch_builder(__gpucheck::function_argument(&f)),
                )
                    .1
                    .arg(&buffer))
                {
                    __receiver => {
                        (
                            __gpucheck::Receiver(&__receiver)
                                .begin_built(
                                    __gpucheck::Begin::Launch,
                                    __gpucheck::built(),
                                ),
                            __receiver,
                        )
                            .1
                    }
                })
                    .launch(cfg),
            )
            .seen(
                &__gpucheck::Site(
                    "stream.launch_builder(&f).arg(&buffer).launch(cfg)",
                    "driver method launch escalated begins",
                    ::core::line!(),
                    ::core::column!(),
                    __SCOPE,
                ),
            )
    }
        .unwrap();
    Ok(())
}
unsafe fn with_options() {
    use my::gpucheck::__private::{self as __gpucheck, fallbacks::*};
    enum __Here {}
    const __SCOPE: __gpucheck::Scope = __gpucheck::Scope(
        ::core::file!(),
        __gpucheck::type_name::<__Here>,
        &[__gpucheck::statuses::cudaErrorNotReady],
    );
    (__gpucheck::Call(
            __gpucheck::Launcher::listen(
                __gpucheck::unknown_stream(__gpucheck::Begin::Unsynced),
            ),
            ffi::stencil(grid),
        )
        .dropped(
            &__gpucheck::Site(
                "ffi::stencil(grid)",
                "runtime launch no_sync dropped report begins",
                ::core::line!(),
                ::core::column!(),
                __SCOPE,
            ),
            __gpucheck::NO_RETURN,
        ))
        .value();
    (__gpucheck::Call(__gpucheck::Opaque, pointer_to_function(1))
        .dropped(
            &__gpucheck::Site(
                "pointer_to_function(1)",
                "dropped report",
                ::core::line!(),
                ::core::column!(),
                __SCOPE,
            ),
            __gpucheck::NO_RETURN,
        ))
        .value();
}
