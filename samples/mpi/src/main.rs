//! Heat spreads over a plate whose surroundings stay at zero. Each MPI rank has a strip of its rows.
//!
//! In each step a rank needs the nearest row of each neighbour, its *halo*. Only its own first and
//! last rows depend on that, so the device works on the others while the halos are exchanged.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use mpi::datatype::PartitionMut;
use mpi::request::{WaitGuard, scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use spirl::{DeviceKind, prelude::*};

const WIDTH: usize = 256;
const HEIGHT: usize = 250;
const STEPS: usize = 100;

/// One step for `rows`, which lie between the rows `above` and `below`.
#[kernel(workgroup = 64)]
fn relax(above: &[f32], rows: &[f32], below: &[f32], next: &mut [f32]) {
    let i = global_id().x;
    let column = i % WIDTH;
    let north = if i < WIDTH {
        above[column]
    } else {
        rows[i - WIDTH]
    };
    let south = if i + WIDTH < rows.len() {
        rows[i + WIDTH]
    } else {
        below[column]
    };
    let west = if column > 0 { rows[i - 1] } else { 0.0 };
    let east = if column + 1 < WIDTH { rows[i + 1] } else { 0.0 };
    next[i] = 0.25 * (north + south + west + east);
}

/// The first temperature of the cell with this number.
fn initial(cell: usize) -> f32 {
    (cell * cell % 101) as f32
}

/// The cells of a rank's strip.
fn strip(rank: i32, ranks: i32) -> Range<usize> {
    let start = |rank: i32| HEIGHT * rank as usize / ranks as usize * WIDTH;
    start(rank)..start(rank + 1)
}

/// Sends the first of two rows to the rank above and the second to the rank below, and receives
/// theirs in the same order.
fn exchange(world: &SimpleCommunicator, edges: &[f32], halos: &mut [f32]) {
    let neighbours = [world.rank() - 1, world.rank() + 1];
    let rows = edges.chunks(WIDTH).zip(halos.chunks_mut(WIDTH));
    scope(|scope| {
        // Each request is waited for as this is dropped.
        let mut requests = Vec::new();
        for (rank, (edge, halo)) in neighbours.into_iter().zip(rows) {
            if (0..world.size()).contains(&rank) {
                let neighbour = world.process_at_rank(rank);
                requests.push(WaitGuard::from(
                    neighbour.immediate_receive_into(scope, halo),
                ));
                requests.push(WaitGuard::from(neighbour.immediate_send(scope, edge)));
            }
        }
    });
}

/// This rank's strip after all the steps.
fn simulate(device: &Device, world: &SimpleCommunicator) -> Result<Vec<f32>> {
    let cells: Vec<_> = strip(world.rank(), world.size()).map(initial).collect();
    let last_row = cells.len() - WIDTH;
    let mut now = device.upload(&cells)?;
    let mut next = device.uninit(cells.len())?;
    let mut edges = device.pinned(2 * WIDTH)?;
    let mut halos = device.pinned(2 * WIDTH)?;
    for _ in 0..STEPS {
        let row = |start: usize| now.slice(start..start + WIDTH);
        let mut step = |above, part: Range<usize>, below| {
            let grid = Grid::threads(part.len());
            let rows = now.slice(part.clone())?;
            relax::launch(
                device,
                grid,
                &above,
                &rows,
                &below,
                &mut next.slice_mut(part)?,
            )
        };
        edges.slice_mut(..WIDTH)?.copy_from(&row(0)?)?;
        edges.slice_mut(WIDTH..)?.copy_from(&row(last_row)?)?;
        step(row(0)?, WIDTH..last_row, row(last_row)?)?;
        // `map` waits for the two copies, and not for the launch after them.
        exchange(world, &edges.map()?, &mut halos.map()?);
        step(halos.slice(..WIDTH)?, 0..WIDTH, row(WIDTH)?)?;
        step(
            row(last_row - WIDTH)?,
            last_row..cells.len(),
            halos.slice(WIDTH..)?,
        )?;
        std::mem::swap(&mut now, &mut next);
    }
    Ok(now.read()?)
}

/// The whole plate on the first rank, and `None` on the others.
fn gather(world: &SimpleCommunicator, own: &[f32]) -> Option<Vec<f32>> {
    let root = world.process_at_rank(0);
    if world.rank() > 0 {
        root.gather_varcount_into(own);
        return None;
    }
    let strips = (0..world.size()).map(|rank| strip(rank, world.size()));
    let (counts, starts): (Vec<_>, Vec<_>) =
        strips.map(|it| (it.len() as i32, it.start as i32)).unzip();
    let mut plate = vec![0.0; WIDTH * HEIGHT];
    root.gather_varcount_into_root(own, &mut PartitionMut::new(&mut plate[..], counts, starts));
    Some(plate)
}

/// The ranks on a machine take its Vulkan GPUs in turn.
fn open_device(world: &SimpleCommunicator) -> spirl::Result<Device> {
    let local_rank = world.split_shared(world.rank()).rank() as usize;
    let mut gpus = Device::list();
    gpus.retain(|info| info.kind == DeviceKind::Gpu && info.id.starts_with("vulkan"));
    if gpus.is_empty() || std::env::var_os("SPIRL_DEVICE").is_some() {
        return Device::best();
    }
    Device::open(&gpus[local_rank % gpus.len()].id)
}

fn run(world: &SimpleCommunicator) -> Result<()> {
    let ranks = world.size();
    let most = HEIGHT / 2;
    ensure!(
        ranks as usize <= most,
        "a strip needs two rows, so use at most {most} ranks"
    );
    let device = open_device(world)?;
    let Some(plate) = gather(world, &simulate(&device, world)?) else {
        return Ok(());
    };
    let alone = simulate(&device, &SimpleCommunicator::self_comm())?;
    ensure!(plate == alone, "{ranks} ranks do not give what one does");
    let mean = plate.iter().sum::<f32>() / plate.len() as f32;
    println!(
        "ranks: {ranks}, on {}. They give what one does, and the mean is {mean}",
        device.info().name
    );
    Ok(())
}

fn main() -> Result<()> {
    let universe = mpi::initialize().context("MPI has already been started")?;
    let world = universe.world();
    if let Err(error) = run(&world) {
        // The other ranks would wait for this one for ever.
        eprintln!("rank {}: {error}", world.rank());
        world.abort(1);
    }
    Ok(())
}
