//! The options that say what an example runs on.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tt_export::Metalium;
use tt_runtime::{Board, Device};

/// What runs the launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Backend {
    /// Our model of the chip
    Model,
    /// TT-Metalium: on a card, or on Tenstorrent's simulator if TTSIM_LIB names its library
    Metalium,
}

/// What an example runs on.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Target {
    /// The card [default: n150, or with `--device metalium` the one that is found]
    #[arg(long, ignore_case = true, value_parser = boards())]
    pub board: Option<Board>,

    /// What runs the launches
    #[arg(long, value_enum, default_value_t = Backend::Model)]
    pub device: Backend,

    /// With `--device metalium`, run the model too, and stop at the first launch whose bits differ
    #[arg(long, requires = "device")]
    pub compare: bool,
}

impl Target {
    /// Opens the device.
    pub fn open(&self) -> tt_runtime::Result<Device> {
        match self.device {
            Backend::Model => Device::open(self.board.unwrap_or(Board::N150)),
            Backend::Metalium => {
                let device =
                    self.board.into_iter().fold(Metalium::new(), Metalium::board).compare(self.compare).open()?;
                eprintln!("running on TT-Metalium, as on {}; the times are predictions", device.board());
                Ok(device)
            }
        }
    }
}

fn boards() -> impl TypedValueParser<Value = Board> {
    PossibleValuesParser::new(Board::ALL.iter().map(|board| board.name())).try_map(|name| name.parse::<Board>())
}
