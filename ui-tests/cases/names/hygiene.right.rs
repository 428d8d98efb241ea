use tt_kernel::prelude::*;

macro_rules! kernel {
    ($n:ident) => {
        #[reader]
        pub fn show($n: u32) {
            let n = 1;
            dprint!("{}", $n + n);
        }
    };
}
kernel!(count);
