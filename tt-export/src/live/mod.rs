//! A [`Device`] or a [`Cluster`] whose launches run on TT-Metalium, through a Python worker that holds the device open.

mod backend;
mod process;
mod worker;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fs, io};

use serde_json::Value;
use tempfile::TempDir;
use tt_runtime::__private::{open_cluster_on_backends, open_on_backend};
use tt_runtime::{Arch, Board, Cluster, Code, Device, Diagnostic, Result, RoutingTables, Topology};

use self::backend::LiveChip;
use self::process::Process;
use self::worker::{Connection, USUAL_LIMIT, Worker};
use crate::mesh::MeshSetup;
use crate::{python, simulator};

/// How to open a device on TT-Metalium: on a card, or on Tenstorrent's simulator if `TTSIM_LIB` names its library.
///
/// The device takes the same tensors and launches as the model. Each launch is verified first, and its report has the
/// predicted time. Tensors stay on the device until they are downloaded.
///
/// ```no_run
/// use tt_export::Metalium;
///
/// let device = Metalium::new().compare(true).open()?;
/// println!("this is a {}", device.board());
/// # Ok::<(), tt_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is opened until `open` is called"]
pub struct Metalium {
    board: Option<Board>,
    simulator: Option<PathBuf>,
    python: Option<PathBuf>,
    time_limit: Option<Duration>,
    compare: bool,
}

impl Default for Metalium {
    fn default() -> Self {
        Self::new()
    }
}

/// The columns of a mesh that is to have every chip.
const ALL_CHIPS: u32 = 0;

fn number(reply: &Value, name: &str) -> Option<u32> {
    reply[name].as_u64().and_then(|number| u32::try_from(number).ok())
}

fn refuse<T>(message: String, help: impl Into<String>) -> Result<T> {
    Err(Diagnostic::new(Code::Worker, message).help(help).into())
}

impl Metalium {
    /// The default options.
    pub fn new() -> Self {
        let simulator = env::var_os("TTSIM_LIB").filter(|path| !path.is_empty()).map(PathBuf::from);
        Self { board: None, simulator, python: None, time_limit: None, compare: false }
    }

    /// The board to verify and time the launches for. It must suit the device. By default it is the one that suits best.
    pub fn board(self, board: Board) -> Self {
        Self { board: Some(board), ..self }
    }

    /// The simulator's library, or `None` for a card, in place of what `TTSIM_LIB` says.
    pub fn simulator(self, library: Option<&Path>) -> Self {
        Self { simulator: library.map(PathBuf::from), ..self }
    }

    /// The Python that has ttnn. By default it is `python3` for a card, and that of `tt-simulator-setup` for the simulator.
    pub fn python(self, program: impl Into<PathBuf>) -> Self {
        Self { python: Some(program.into()), ..self }
    }

    /// How long to wait for the device to open, and for each launch. By default that is five minutes, and more for a
    /// launch that is predicted to take long.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// Whether the model runs each launch too. The first whose bits differ then fails, with the tensor and the element.
    pub fn compare(self, compare: bool) -> Self {
        Self { compare, ..self }
    }

    /// Starts the worker. It ends when the device and its tensors have been dropped.
    pub fn open(self) -> Result<Device> {
        let (worker, device) = self.start(None)?;
        Ok(open_on_backend(self.board_of(&device, Board::N150)?, Box::new(LiveChip { worker, on_mesh: None })))
    }

    /// Opens the chips of a topology, which must be one mesh, with the fabric between them. `None` asks for all the
    /// chips that there are, as a line.
    ///
    /// The cluster's own topology has the device's board, and no more links than the device lets kernels use.
    ///
    /// ```no_run
    /// use tt_export::Metalium;
    /// use tt_runtime::Topology;
    ///
    /// let cluster = Metalium::new().open_cluster(Topology::n300())?;
    /// # Ok::<(), tt_runtime::Error>(())
    /// ```
    pub fn open_cluster(self, topology: impl Into<Option<Topology>>) -> Result<Cluster> {
        let wanted = topology.into().map(RoutingTables::new).transpose()?;
        let setup = match &wanted {
            Some(tables) => MeshSetup::of(tables.topology())?,
            None => MeshSetup { columns: ALL_CHIPS, ..MeshSetup::of(&Topology::line(2))? },
        };
        let (worker, device) = self.start(Some(&setup))?;
        let [Some(chips), Some(planes)] = ["chips", "planes"].map(|name| number(&device, name)) else {
            return refuse(format!("the worker describes its mesh as {device}"), "use ttnn 0.81.1");
        };
        let topology = match wanted {
            Some(tables) if planes < tables.planes() => tables.topology().clone().with_links(planes),
            Some(tables) => tables.topology().clone(),
            None => Topology::line(chips).with_links(planes),
        };
        let board = self.board_of(&device, topology.board())?;
        let topology = topology.with_board(board);
        let tables = Arc::new(RoutingTables::new(topology.clone())?);
        open_cluster_on_backends(topology, |number| {
            Box::new(LiveChip { worker: Arc::clone(&worker), on_mesh: Some((Arc::clone(&tables), number)) })
        })
    }

    /// Starts a worker for one chip or for a mesh. Returns it, and how it describes its device.
    fn start(&self, mesh: Option<&MeshSetup>) -> Result<(Arc<Worker>, Value)> {
        let mut command = self.command()?;
        let python = Path::new(command.get_program()).display().to_string();
        let folder = worker_files(mesh).or_else(|error| {
            refuse(format!("cannot write the worker's files: {error}"), "set `TMPDIR` to a folder with room")
        })?;
        command.arg("-B").arg(folder.path().join("worker.py")).arg(folder.path());
        if let Some(library) = &self.simulator {
            command.arg(library).arg(simulator::installation());
        }
        let process = Process::start(command).or_else(|error| {
            refuse(format!("cannot start `{python}`: {error}"), "install Python 3.10 or later, with `ttnn==0.81.1`")
        })?;

        let mut connection = Connection::new(process);
        let device = connection.receive("while it opened the device", self.time_limit.unwrap_or(USUAL_LIMIT))?.head;
        if let Some(what) = device["lacks"].as_str() {
            return Err(connection.with_output(self.lack(what, &device, &python)).into());
        }
        let worker = Worker {
            connection: Mutex::new(connection),
            freed: Mutex::default(),
            time_limit: self.time_limit,
            is_simulated: self.simulator.is_some(),
            compares: self.compare,
            _folder: folder,
        };
        Ok((Arc::new(worker), device))
    }

    fn command(&self) -> Result<Command> {
        let installation = simulator::installation();
        let usual = match &self.simulator {
            None => "python3".into(),
            Some(library) if !library.is_file() => {
                let message = format!("the simulator's library, `{}`, is no file", library.display());
                return refuse(message, "set `TTSIM_LIB` to a chip's `libttsim.so`, or unset it to use a card");
            }
            Some(_) if !installation.join("installed").is_file() => {
                let message = format!("ttnn is not set up for the simulator in `{}`", installation.display());
                return refuse(message, simulator::HOW_TO_SET_UP);
            }
            Some(_) => installation.join("venv/bin/python"),
        };
        Ok(Command::new(self.python.as_ref().unwrap_or(&usual)))
    }

    /// The error for a worker that says what it lacks.
    fn lack(&self, what: &str, reply: &Value, python: &str) -> Diagnostic {
        let no_card =
            format!("without a card, set `TTSIM_LIB` to Tenstorrent's simulator, and {}", simulator::HOW_TO_SET_UP);
        let (message, help) = match (what, &self.simulator) {
            ("library", Some(library)) => (
                format!("`{}` is not a simulator of Wormhole or Blackhole", library.display()),
                "set `TTSIM_LIB` to a chip's `libttsim.so`".into(),
            ),
            ("chips", simulator) => (
                format!("the topology has {} chips, and TT-Metalium finds {}", reply["wanted"], reply["found"]),
                match simulator {
                    Some(_) => {
                        "set `TTSIM_LIB` to the simulator's `bh_x2`, for two Blackholes, or to its `wh_x8`, for \
                                two or four Wormholes"
                            .into()
                    }
                    None => "choose a smaller topology, or check the cards with `tt-smi`".into(),
                },
            ),
            ("card", _) => ("TT-Metalium finds no card".into(), format!("check the card with `tt-smi`; {no_card}")),
            _ => (format!("`{python}` has no ttnn"), format!("run `{python} -m pip install ttnn==0.81.1`; {no_card}")),
        };
        Diagnostic::new(Code::Worker, message).help(help)
    }

    /// The board for a device that the worker has described. `preferred` stands in for the usual one, if it suits.
    fn board_of(&self, device: &Value, preferred: Board) -> Result<Board> {
        let number = |name: &str| number(device, name);
        let (arch, usual) = match (device["arch"].as_str(), number("banks")) {
            (Some("WORMHOLE_B0"), _) => (Arch::Wormhole, Board::N150),
            (Some("BLACKHOLE"), Some(7)) => (Arch::Blackhole, Board::P100A),
            (Some("BLACKHOLE"), _) => (Arch::Blackhole, Board::P150),
            _ => {
                return refuse(
                    format!("the device is {device}, which is not modeled"),
                    "use a Wormhole or a Blackhole",
                );
            }
        };
        let (Some(columns), Some(rows)) = (number("columns"), number("rows")) else {
            return refuse(format!("the worker describes its device as {device}"), "use ttnn 0.81.1");
        };
        let Some(board) = self.board else {
            let usual = if preferred.arch() == arch && usual != Board::P100A { preferred } else { usual };
            return usual.with_grid(usual.grid().width().min(columns), usual.grid().height().min(rows));
        };
        if board.arch() == arch && board.grid().width() <= columns && board.grid().height() <= rows {
            return Ok(board);
        }
        let message = format!("the device is a {arch} with {columns}x{rows} cores, which is no {board}");
        Err(Diagnostic::new(Code::Board, message).help(format!("leave the board open, or choose {usual}")).into())
    }
}

/// A folder with the worker, what it imports, and what the simulator's kernels are compiled with.
fn worker_files(mesh: Option<&MeshSetup>) -> io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("tt-worker-").tempdir()?;
    fs::write(folder.path().join("worker.py"), include_str!("worker.py"))?;
    fs::write(folder.path().join("run.py"), include_str!("../python/run.py"))?;
    if let Some(mesh) = mesh {
        fs::write(folder.path().join("mesh.py"), python::MESH_HELPERS)?;
        fs::write(folder.path().join("mesh.json"), mesh.to_json().to_string())?;
    }
    simulator::write_scripts(folder.path())?;
    Ok(folder)
}
