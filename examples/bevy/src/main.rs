//! A scene, and beside it what a model makes of it. `opkiln-bevy FILE.png` opens no window, and saves one frame.

mod plugin;

use std::f32::consts::TAU;
use std::time::Duration;

use bevy::app::ScheduleRunnerPlugin;
use bevy::camera::RenderTarget;
use bevy::camera::visibility::RenderLayers;
use bevy::diagnostic::FrameCount;
use bevy::prelude::*;
use bevy::render::RenderPlugin;
use bevy::render::render_resource::TextureFormat;
use bevy::render::view::screenshot::{Screenshot, ScreenshotCaptured, save_to_disk};
use bevy::window::ExitCondition;
use bevy::winit::WinitPlugin;

use plugin::{ModelImages, ModelPlugin};

const SIZE: UVec2 = UVec2::new(640, 480);
/// Without a window, the scene stops at the first of these frames, and the second is saved.
const LAST_FRAMES: [u32; 2] = [15, 20];

/// Where the frame goes when there is no window.
#[derive(Resource)]
struct Headless(String);

#[derive(Component)]
struct Screen;

fn main() -> AppExit {
    let mut app = App::new();
    if let Some(path) = std::env::args().nth(1) {
        let windows = WindowPlugin { primary_window: None, exit_condition: ExitCondition::DontExit, ..default() };
        let renderer = RenderPlugin { synchronous_pipeline_compilation: true, ..default() };
        app.add_plugins(DefaultPlugins.set(windows).set(renderer).disable::<WinitPlugin>())
            .add_plugins(ScheduleRunnerPlugin::run_loop(Duration::ZERO))
            .insert_resource(Headless(path))
            .add_systems(Update, save.run_if(|frame: Res<FrameCount>| frame.0 == LAST_FRAMES[1]));
    } else {
        let window = Window { resolution: (SIZE * UVec2::new(2, 1)).into(), ..default() };
        app.add_plugins(DefaultPlugins.set(WindowPlugin { primary_window: Some(window), ..default() }));
    }
    let is_moving =
        |frame: Res<FrameCount>, headless: Option<Res<Headless>>| headless.is_none() || frame.0 < LAST_FRAMES[0];
    app.add_plugins(ModelPlugin)
        .add_systems(Startup, (spawn_shapes, spawn_cameras))
        .add_systems(Update, turn.run_if(is_moving))
        .run()
}

fn spawn_shapes(
    mut commands: Commands,
    mut meshes: ResMut<Assets<Mesh>>,
    mut materials: ResMut<Assets<ColorMaterial>>,
) {
    for i in 0..36u16 {
        let (mesh, i) = (RegularPolygon::new(24.0 + f32::from(i), 3 + u32::from(i) % 5), f32::from(i));
        let place = Vec2::from_angle(0.382 * TAU * i) * Vec2::new(44.0, 31.0) * i.sqrt();
        let material = MeshMaterial2d(materials.add(Color::hsl(47.0 * i % 360.0, 0.75, 0.55)));
        commands.spawn((Mesh2d(meshes.add(mesh)), material, Transform::from_translation(place.extend(-i))));
    }
}

fn turn(mut shapes: Query<&mut Transform, With<MeshMaterial2d<ColorMaterial>>>) {
    for mut shape in &mut shapes {
        let angle = 0.02 * shape.translation.z.cos();
        shape.rotate_z(angle);
    }
}

fn spawn_cameras(mut commands: Commands, mut images: ResMut<Assets<Image>>, headless: Option<Res<Headless>>) {
    let (model, layer) = (ModelImages::new(&mut images, SIZE), RenderLayers::layer(1));
    let camera = Camera { order: -1, clear_color: Color::srgb(0.93, 0.95, 1.0).into(), ..default() };
    commands.spawn((Camera2d, camera, RenderTarget::Image(model.input.clone().into())));
    for (image, side) in [(&model.input, -0.5), (&model.output, 0.5)] {
        let place = Transform::from_xyz(side * SIZE.x as f32, 0.0, 0.0);
        commands.spawn((Sprite::from_image(image.clone()), place, layer.clone()));
    }
    let mut screen = commands.spawn((Camera2d, Screen, layer));
    if headless.is_some() {
        let image = Image::new_target_texture(2 * SIZE.x, SIZE.y, TextureFormat::Rgba8UnormSrgb, None);
        screen.insert(RenderTarget::Image(images.add(image).into()));
    }
    commands.insert_resource(model);
}

fn save(mut commands: Commands, screen: Single<&RenderTarget, With<Screen>>, headless: Res<Headless>) {
    let exit = |_: On<ScreenshotCaptured>, mut exit: MessageWriter<AppExit>| _ = exit.write(AppExit::Success);
    commands.spawn(Screenshot(screen.clone())).observe(save_to_disk(headless.0.clone())).observe(exit);
}
