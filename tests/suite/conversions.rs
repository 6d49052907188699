//! `Error::from(e)` inside a conversion gives the checked call's own report.

use crate::common::*;
use gpucheck::cudarc::driver::CudaSlice;

#[derive(Debug)]
struct Own(Error);

impl From<DriverError> for Own {
    fn from(error: DriverError) -> Self {
        Self(Error::from(error))
    }
}

trait Wrap<T> {
    fn w(self) -> Result<T, Own>;
}

impl<T> Wrap<T> for Result<T, DriverError> {
    fn w(self) -> Result<T, Own> {
        self.map_err(Own::from)
    }
}

fn labelled<T>(_label: &str, result: Result<T, DriverError>) -> Result<T, Own> {
    result.w()
}

struct Backend;

impl Backend {
    fn check(&self, status: CUresult) -> Result<(), Own> {
        status.result().w()
    }
}

const SAME_CODE: DriverError = DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY);

type Stream = Arc<CudaStream>;
type Form = fn(&Stream) -> Result<(), Own>;

macro_rules! forms {
    ($(|$s:ident| $body:block)*) => {[$({
        #[allow(unused_variables, clippy::needless_return, clippy::needless_question_mark, clippy::let_and_return)]
        #[gpu_checked]
        fn form($s: &Stream) -> Result<(), Own> $body
        (stringify!($body), form as Form)
    }),*]};
}

#[test]
fn each_form_of_conversion_takes_the_report_and_nothing_is_printed() {
    let forms = forms! {
        |s| { s.alloc_zeros::<u8>(TOO_MUCH).w()?; Ok(()) }
        |s| { s.alloc_zeros::<u8>(TOO_MUCH).w().map(drop) }
        |s| { s.alloc_zeros::<u8>(TOO_MUCH).map(drop).w() }
        |s| { return s.alloc_zeros::<u8>(TOO_MUCH).map(drop).map_err(|error| Own(error.into())); }
        |s| { s.alloc_zeros::<u8>(TOO_MUCH)?; Ok(()) }
        |s| { Ok(unsafe { s.alloc::<u8>(TOO_MUCH) }.map(drop).w()?) }
        |s| { unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) }.result().w() }
        |s| { unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH).result()? }; Ok(()) }
        |s| { unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) }; Ok(()) }
        |s| { labelled("cache", s.alloc_zeros::<u8>(TOO_MUCH)).map(drop) }
        |s| { Backend.check(unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) }) }
        |s| { let stored = s.alloc_zeros::<u8>(TOO_MUCH).w(); stored.map(drop) }
        |s| { if s.cu_stream().is_null() { Ok(()) } else { s.alloc_zeros::<u8>(TOO_MUCH).map(drop) }.w() }
        |s| { (|| s.alloc_zeros::<u8>(TOO_MUCH).w())().map(drop) }
        |s| { s.alloc_zeros::<u8>(s.alloc_zeros::<u8>(1).w()?.len() * TOO_MUCH).w().map(drop) }
        |s| { #[cfg(not(test))] s.synchronize().w()?; #[cfg(test)] s.alloc_zeros::<u8>(TOO_MUCH).w()?; Ok(()) }
    };
    for options in ["", "no-log"] {
        Isolated::default().env("GPUCHECK_STAND_IN", options).run(|| {
            let (gpu, reports) = (Gpu::open(), Reports::collect());
            for (source, form) in forms {
                let Own(error) = form(&gpu.stream).unwrap_err();
                assert!(error.call().contains("TOO_MUCH"), "{source}: {error:?}");
                assert_has(whole(&error), &["asked   64.00 TiB"]);
                reports.assert_none();
            }
        });
    }
}

#[test]
fn a_status_that_can_only_be_the_latest_failures_gets_its_report_wherever_it_is_converted() {
    let forms = forms! {
        |s| { s.alloc_zeros::<u8>(TOO_MUCH).map(drop).or_else(|_| s.synchronize().and(Err(SAME_CODE)).w()) }
        |s| { s.alloc_zeros::<u8>(TOO_MUCH).map_or_else(|error| Err(error.into()), |_| Ok(())) }
        |s| { let stored = s.alloc_zeros::<u8>(TOO_MUCH); s.synchronize().w()?; stored.map(drop).w() }
    };
    isolated(|| {
        let gpu = Gpu::open();
        for (source, form) in forms {
            let error = form(&gpu.stream).unwrap_err().0;
            assert!(
                error.call().contains("alloc_zeros") && error.to_string().contains("asked for"),
                "{source}: {error}"
            );
        }
    });
}

#[test]
fn an_error_that_is_not_the_calls_own_gets_a_fresh_report() {
    fn unchecked(s: &Stream) -> Result<(), DriverError> {
        s.alloc_zeros::<u8>(2 * TOO_MUCH).map(drop)
    }
    fn both<T>(first: Result<T, DriverError>, second: Result<T, DriverError>) -> Result<(), Own> {
        first.and(second).map(drop).w()
    }
    let forms = forms! {
        |s| { if s.alloc_zeros::<u8>(TOO_MUCH).is_err() { Err(SAME_CODE.into()) } else { Ok(()) } }
        |s| { both(s.alloc_zeros::<u8>(TOO_MUCH), s.alloc_zeros::<u8>(TOO_MUCH + 1)) }
        |s| { s.alloc_zeros::<u8>(TOO_MUCH).and(s.alloc_zeros::<u8>(TOO_MUCH + 1)).map(drop).w() }
        |s| { let stored = unchecked(s); let _cache = s.alloc_zeros::<u8>(TOO_MUCH).ok(); stored.w() }
        |s| { let stored = unchecked(s); let cache = s.alloc_zeros::<u8>(TOO_MUCH); stored.w().and(cache.map(drop).w()) }
        |s| { s.alloc_zeros::<u8>(TOO_MUCH).map(drop).map_err(|_| DriverError(INVALID).into()) }
        |s| { s.alloc_zeros::<u8>(TOO_MUCH).map(drop).map_err(|_| unchecked(s).unwrap_err().into()) }
        |s| { s.alloc_zeros::<u8>(TOO_MUCH).map(drop).map_err(|error| (gpu_check!(INVALID), error.into()).1) }
        |s| { s.alloc_zeros::<u8>(TOO_MUCH).map(drop).map_err(|error| (Own::from(error), error.into()).1) }
        |s| { s.alloc_zeros::<u8>(TOO_MUCH).map(drop).map_err(|error| std::thread::spawn(move || error.into()).join().unwrap()) }
    };
    isolated(|| {
        let gpu = Gpu::open();
        for (source, form) in forms {
            let error = form(&gpu.stream).unwrap_err().0;
            assert!(error.call().is_empty() && !error.to_string().contains("asked for"), "{source}: {error}");
        }
    });
}

#[test]
fn a_report_that_nothing_takes_or_keeps_is_reported_as_before() {
    #[gpu_checked]
    fn thrown_away(s: &Stream) -> Option<CudaSlice<u8>> {
        let _ = s.alloc_zeros::<u8>(TOO_MUCH).w();
        s.alloc_zeros::<u8>(TOO_MUCH).w().ok()?;
        None
    }
    #[gpu_checked]
    fn as_text(s: &Stream, is_tail: bool) -> Result<CudaSlice<u8>, String> {
        if is_tail {
            return s.alloc_zeros(TOO_MUCH).map_err(|error| error.to_string());
        }
        Ok(s.alloc_zeros(TOO_MUCH).map_err(|error| error.to_string())?.clone())
    }
    #[gpu_checked]
    fn panics(s: &Stream) -> Result<(), Own> {
        s.alloc_zeros::<u8>(TOO_MUCH).map_err(|_| -> Own { panic!("in the conversion") })?;
        Ok(())
    }
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        let count = |run: &dyn Fn()| (run(), reports.take().len()).1;
        assert_eq!(count(&|| drop(thrown_away(&gpu.stream))), 2);
        assert_eq!([true, false].map(|is_tail| count(&|| drop(as_text(&gpu.stream, is_tail)))), [0, 1]);
        assert_eq!(count(&|| drop(panic_message(|| panics(&gpu.stream)))), 1);
    });
}

#[test]
fn a_conversion_that_exits_loses_no_report() {
    #[gpu_checked]
    fn or_die() -> Result<(), Own> {
        unsafe { cuGives(INVALID) }.result().map_err(|_| -> Own { std::process::exit(3) })?;
        Ok(())
    }
    let output = Isolated::default().run_to_its_death(|| drop(or_die()));
    assert_eq!(output.status.code(), Some(3));
    assert_has(String::from_utf8_lossy(&output.stderr), &["gpucheck: CUDA_ERROR_INVALID_VALUE (1) in `cuGives("]);
}

#[test]
fn a_fault_travels_in_the_error_with_its_suspects() {
    #[gpu_checked]
    fn step(gpu: &Gpu) -> Result<(), Own> {
        unsafe { gpu.stream.launch_builder(&gpu.kernel("trap")).launch(ONE_THREAD) }.w()?; // @trap
        gpu.stream.synchronize().w()
    }
    let stderr =
        isolated(|| crate::blame::assert_blames(&step(&Gpu::open()).unwrap_err().0, &place!("conversions.rs", "trap")));
    assert_eq!(stderr.contains("at exit"), SYNC_CHECK || BREADCRUMBS, "{stderr}");
}

#[test]
fn a_launchers_status_is_converted_with_its_reason() {
    fn stencil(gpu: &Gpu) -> CUresult {
        gpu.store_unchecked(2048, 0, null_mut());
        OK
    }
    #[gpu_checked(launchers(stencil))]
    fn step(gpu: &Gpu) -> Result<(), Own> {
        stencil(gpu).result().w()
    }
    isolated(|| assert_has(step(&Gpu::open()).unwrap_err().0.to_string(), &["`stencil(gpu)`", "(2048,1,1)"]));
}

#[test]
fn the_report_crosses_spawn_blocking_and_futures_stay_send() {
    #[gpu_checked]
    async fn handle(stream: Stream) -> Result<usize, Own> {
        let first = stream.alloc_zeros::<u8>(1).w()?.len() + async { 1 }.await;
        let buffer = tokio::task::spawn_blocking(move || stream.alloc_zeros::<u8>(TOO_MUCH).w()).await.unwrap()?; // @blocking
        Ok(first + buffer.len())
    }
    isolated(|| {
        let (gpu, runtime) = (Gpu::open(), tokio::runtime::Builder::new_current_thread().build().unwrap());
        let Own(error) = runtime.block_on(runtime.spawn(handle(gpu.stream.clone()))).unwrap().unwrap_err();
        assert_has(error.to_string(), &[&place!("conversions.rs", "blocking"), "asked for 64.00 TiB"]);
        assert!(last_error().is_none());
    });
}

#[test]
fn an_adaptor_that_is_itself_under_the_attribute_still_takes_the_calls_report() {
    #[gpu_checked]
    mod backend {
        use super::*;

        fn mapped(status: CUresult) -> Result<(), Own> {
            status.result().map_err(Own::from)
        }

        fn tried(status: CUresult) -> Result<(), Own> {
            Ok(status.result()?)
        }

        fn matched(status: CUresult) -> Result<(), Own> {
            let Err(error) = status.result() else { return Ok(()) };
            Err(error.into())
        }

        fn whole(status: CUresult) -> Result<()> {
            Ok(status.result()?)
        }

        pub fn errors() -> [Error; 4] {
            [
                mapped(unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) }).unwrap_err().0,
                tried(unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) }).unwrap_err().0,
                matched(unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) }).unwrap_err().0,
                whole(unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) }).unwrap_err(),
            ]
        }
    }
    isolated(|| {
        let (_gpu, reports) = (Gpu::open(), Reports::collect());
        for error in backend::errors() {
            assert_has(error.call(), &["cuMemAlloc_v2"]);
            assert_has(error.to_string(), &["64.00 TiB"]);
        }
        reports.assert_none();
    });
}

#[test]
fn a_report_waits_no_longer_than_until_its_threads_next_failure() {
    #[gpu_checked]
    fn serve(gpu: &Gpu, reports: &Reports) {
        let text = gpu.stream.synchronize().map_err(|error| format!("{error:?}"));
        assert!(text.is_err() && gpu.context.synchronize().is_err());
        assert_eq!(reports.take_one().call(), "gpu.stream.synchronize()");
    }
    isolated(|| {
        let gpu = Gpu::open();
        lose_context(&gpu);
        serve(&gpu, &Reports::collect());
    });
}
